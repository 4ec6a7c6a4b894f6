//! Files: finding them, reading their rows as text, and writing them.

pub mod device_file;
pub mod files;
pub mod read;
pub mod write;
