//! Parquet output, one row group at a time.

use super::column_type::ColumnType;
use super::output::Output;
use crate::error::Problem;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use std::io;
use std::sync::Arc;

const ROWS_PER_GROUP: usize = 32_768;

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<Output>,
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
    pub fn new(output: Output, columns: &[(String, ColumnType)]) -> Result<Self, Problem> {
        let (mut fields, mut pending) = (Vec::new(), Vec::new());
        for (name, kind) in columns {
            let (physical, values) = match kind {
                ColumnType::Text => (Physical::BYTE_ARRAY, Values::Text(Vec::new())),
                ColumnType::Integer => (Physical::INT64, Values::Integer(Vec::new())),
                ColumnType::Float => (Physical::DOUBLE, Values::Float(Vec::new())),
                ColumnType::Boolean => (Physical::BOOLEAN, Values::Boolean(Vec::new())),
            };
            let field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
            fields.push(Arc::new(
                field
                    .with_logical_type((*kind == ColumnType::Text).then_some(LogicalType::String))
                    .build()
                    .map_err(unwritable)?,
            ));
            pending.push(Pending { present: Vec::new(), values });
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(unwritable)?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(output, Arc::new(schema), Arc::new(properties)).map_err(unwritable)?;
        Ok(Self { file, columns: pending, rows: 0 })
    }

    pub fn write<'a>(
        &mut self,
        columns: &[(String, ColumnType)],
        cells: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Problem> {
        for ((pending, (name, kind)), cell) in self.columns.iter_mut().zip(columns).zip(cells) {
            let null = cell.is_empty() && *kind != ColumnType::Text;
            pending.present.push(i16::from(!null));
            if !null && pending.values.push(cell).is_none() {
                return Err(Problem::MixedColumn { column: name.clone(), value: cell.to_owned() });
            }
        }
        self.rows += 1;
        if self.rows == ROWS_PER_GROUP { self.flush().map_err(unwritable) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Output, Problem> {
        self.flush().and_then(|()| self.file.into_inner()).map_err(unwritable)
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for Pending { present, values } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let present = std::mem::take(present);
            match values {
                Values::Text(values) => {
                    column.typed::<ByteArrayType>().write_batch(&std::mem::take(values), Some(&present), None)
                }
                Values::Integer(values) => {
                    column.typed::<Int64Type>().write_batch(&std::mem::take(values), Some(&present), None)
                }
                Values::Float(values) => {
                    column.typed::<DoubleType>().write_batch(&std::mem::take(values), Some(&present), None)
                }
                Values::Boolean(values) => {
                    column.typed::<BoolType>().write_batch(&std::mem::take(values), Some(&present), None)
                }
            }?;
            column.close()?;
        }
        group.close().map(drop)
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
