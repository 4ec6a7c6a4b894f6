//! Parquet output, one row group at a time.

use super::{Kind, Output};
use crate::error::Problem;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use std::io::{self, Write};
use std::sync::Arc;

const ROWS_PER_GROUP: usize = 32_768;

pub(super) struct ParquetWriter {
    /// Writes to memory, which is emptied into `output` after each row group.
    file: SerializedFileWriter<Vec<u8>>,
    output: Output,
    columns: Vec<Pending>,
    rows: usize,
}

struct Pending {
    /// For each row, 1 if it has a value and 0 for a null.
    present: Vec<i16>,
    values: Values,
}

enum Values {
    Text(Vec<ByteArray>),
    Integer(Vec<i64>),
    Float(Vec<f64>),
    Boolean(Vec<bool>),
}

fn unwritable(error: ParquetError) -> Problem {
    Problem::Unwritable(match error {
        ParquetError::External(cause) => cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

impl ParquetWriter {
    pub fn new(output: Output, columns: &[(String, Kind)]) -> Result<Self, Problem> {
        let (mut fields, mut pending) = (Vec::new(), Vec::new());
        for (name, kind) in columns {
            let (physical, values) = match kind {
                Kind::Text => (Physical::BYTE_ARRAY, Values::Text(Vec::new())),
                Kind::Integer => (Physical::INT64, Values::Integer(Vec::new())),
                Kind::Float => (Physical::DOUBLE, Values::Float(Vec::new())),
                Kind::Boolean => (Physical::BOOLEAN, Values::Boolean(Vec::new())),
            };
            let field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
            fields.push(Arc::new(
                field
                    .with_logical_type((*kind == Kind::Text).then_some(LogicalType::String))
                    .build()
                    .map_err(unwritable)?,
            ));
            pending.push(Pending { present: Vec::new(), values });
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(unwritable)?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).map_err(unwritable)?;
        Ok(Self { file, output, columns: pending, rows: 0 })
    }

    pub fn write<'a>(
        &mut self,
        columns: &[(String, Kind)],
        cells: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Problem> {
        for ((pending, (name, kind)), cell) in self.columns.iter_mut().zip(columns).zip(cells) {
            let null = cell.is_empty() && *kind != Kind::Text;
            pending.present.push(i16::from(!null));
            if !null && pending.values.push(cell).is_none() {
                return Err(Problem::MixedColumn { column: name.clone(), value: cell.to_owned() });
            }
        }
        self.rows += 1;
        if self.rows == ROWS_PER_GROUP { self.flush().map_err(unwritable) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Output, Problem> {
        let mut end = self.flush().and_then(|()| self.file.into_inner()).map_err(unwritable)?;
        use_classic_column_orders(&mut end, self.columns.len());
        self.output.write_all(&end).map_err(Problem::Unwritable)?;
        Ok(self.output)
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for Pending { present, values } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let levels = std::mem::take(present);
            match values {
                Values::Text(values) => {
                    column.typed::<ByteArrayType>().write_batch(&std::mem::take(values), Some(&levels), None)
                }
                Values::Integer(values) => {
                    column.typed::<Int64Type>().write_batch(&std::mem::take(values), Some(&levels), None)
                }
                Values::Float(values) => {
                    column.typed::<DoubleType>().write_batch(&std::mem::take(values), Some(&levels), None)
                }
                Values::Boolean(values) => {
                    column.typed::<BoolType>().write_batch(&std::mem::take(values), Some(&levels), None)
                }
            }?;
            column.close()?;
        }
        group.close()?;
        Ok(self.output.write_all(&std::mem::take(self.file.inner_mut()))?)
    }
}

/// The library marks float columns with a sort order that older readers refuse, AIConfigurator's
/// among them, and has no option not to. The two orders differ only for NaN and -0.
fn use_classic_column_orders(file_end: &mut [u8], columns: usize) {
    const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];
    const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
    // The orders are the footer's last field. After them come a stop byte, its length and "PAR1".
    let orders_end = file_end.len().saturating_sub(9);
    for order in file_end[..orders_end].rchunks_exact_mut(3).take(columns).filter(|order| **order == TOTAL_ORDER) {
        order.copy_from_slice(&TYPE_ORDER);
    }
}

impl Values {
    fn push(&mut self, cell: &str) -> Option<()> {
        let whole = || cell.parse::<f64>().ok().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        match self {
            Self::Text(values) => values.push(cell.into()),
            Self::Integer(values) => values.push(cell.parse().ok().or_else(whole)?),
            Self::Float(values) => values.push(cell.parse().ok()?),
            Self::Boolean(values) => values.push(cell.to_lowercase().parse().ok()?),
        }
        Some(())
    }
}
