//! What the reader refuses. The largest public sweep has 260,756 rows and 33 columns.

/// Of a sweep's text, after any decompression. Query files stream, and may be of any length.
pub const TABLE_BYTES: u64 = 2 << 30;
pub const TABLE_ROWS: usize = 20_000_000;
pub const LINE_BYTES: u64 = 1 << 20;
pub const COLUMNS: usize = 1000;
/// Distinct values of one category, and distinct combinations of all categories, in one model.
pub const CATEGORY_VALUES: usize = 1000;
pub const VARIANTS: usize = 4000;
/// Real tables shrink 5 to 50 times; a bomb shrinks about 1000 times.
pub const GZIP_RATIO: u64 = 300;
/// Output that is allowed before the ratio counts.
pub const GZIP_GRACE_BYTES: u64 = 32 << 20;
