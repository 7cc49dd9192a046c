//! Parquet and Arrow IPC, as batches of just the columns that are wanted.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::FileReader;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowBinaryType, ArrowStringType, ProjectionMask};
use parquet::file::reader::{ChunkReader, Length};

use super::guard::{self, MAX_PART_BYTES};
use super::joined::{self, Streams};
use super::{Content, Progress, parquet_footer, parquet_types};

/// What a cell takes on its way to a sketch, besides its bytes.
const CELL_BYTES: usize = 48;

pub(crate) struct Columnar<'a> {
    name: &'a str,
    pub(crate) schema: SchemaRef,
    container: Container<'a>,
}

enum Container<'a> {
    Parquet(Shared, ArrowReaderMetadata),
    Arrow(Mutex<Batches<'a>>),
}

type Batches<'a> = Box<dyn FnMut() -> Result<Option<RecordBatch>> + Send + 'a>;

/// Rows that one thread can read apart from the others.
pub(crate) enum Part {
    RowGroup(usize),
    Batch(RecordBatch),
}

impl<'a> Columnar<'a> {
    pub(crate) fn open(name: &'a str, content: Content<'a>) -> Result<Self> {
        guard::decode(name, || {
            let (schema, batches): (_, Batches<'a>) = match content {
                Content::Parquet(file) => return Self::open_parquet(name, file),
                Content::ArrowFile(file) => {
                    joined::require_one_arrow(&file)?;
                    let mut reader = FileReader::try_new_buffered(file, None)?;
                    (reader.schema(), Box::new(move || Ok(reader.next().transpose()?)))
                }
                Content::ArrowStream(bytes) | Content::Text(bytes) => {
                    let (schema, mut streams) = Streams::open(bytes)?;
                    (schema, Box::new(move || streams.next()))
                }
            };
            Ok(Self { name, schema, container: Container::Arrow(Mutex::new(batches)) })
        })
    }

    fn open_parquet(name: &'a str, file: File) -> Result<Self> {
        // A view points into its page, so a dictionary's values are not copied for each row.
        let options = ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
        let metadata = ArrowReaderMetadata::try_new(parquet_footer::read(&file)?.into(), options)?;
        let file = Shared { len: file.metadata()?.len(), file: Arc::new(file), at: 0 };
        let written =
            parquet_types::as_written(metadata.schema(), metadata.metadata().file_metadata());
        let metadata = match written.fields() == metadata.schema().fields() {
            true => metadata,
            false => {
                let options = ArrowReaderOptions::new().with_schema(written.into());
                ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?
            }
        };
        Ok(Self {
            name,
            schema: metadata.schema().clone(),
            container: Container::Parquet(file, metadata),
        })
    }

    /// Whether a batch has only the leaves that were asked for.
    pub(crate) fn projects(&self) -> bool {
        matches!(self.container, Container::Parquet(..))
    }

    /// The parts must be asked for in order. Each comes with its number of rows.
    pub(crate) fn part(&self, number: usize) -> Result<Option<(Part, u64)>> {
        match &self.container {
            Container::Parquet(_, metadata) => {
                let group = metadata.metadata().row_groups().get(number);
                Ok(group
                    .map(|group| (Part::RowGroup(number), group.num_rows().max(0).cast_unsigned())))
            }
            Container::Arrow(reader) => guard::decode(self.name, || {
                let batch = reader.lock().unwrap_or_else(PoisonError::into_inner)()?;
                Ok(batch
                    .map(|batch| (batch.num_rows() as u64, batch))
                    .map(|(rows, it)| (Part::Batch(it), rows)))
            }),
        }
    }

    /// Gives `visit` the part's rows in batches of about `bytes`, until it says to stop.
    pub(crate) fn read(
        &self,
        part: Part,
        (leaves, bytes): (&[usize], usize),
        progress: &Progress,
        mut visit: impl FnMut(&RecordBatch) -> bool,
    ) -> Result<()> {
        let rows_within =
            |row_bytes: usize| (bytes / (row_bytes + CELL_BYTES * leaves.len())).max(1);
        let (number, file, metadata) = match (part, &self.container) {
            (Part::RowGroup(number), Container::Parquet(file, metadata)) => {
                (number, file, metadata)
            }
            (Part::Batch(batch), _) => {
                let (rows, step) = (batch.num_rows(), rows_within(0));
                (0..rows)
                    .step_by(step)
                    .all(|first| visit(&batch.slice(first, step.min(rows - first))));
                return Ok(());
            }
            (Part::RowGroup(_), Container::Arrow(_)) => unreachable!("only Parquet has row groups"),
        };
        let group = metadata.metadata().row_group(number);
        let mut reader = guard::decode(self.name, || {
            let sizes = leaves
                .iter()
                .map(|leaf| group.column(*leaf).uncompressed_size() / group.num_rows().max(1));
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_row_groups(vec![number])
                    .with_projection(ProjectionMask::leaves(
                        metadata.parquet_schema(),
                        leaves.iter().copied(),
                    ))
                    .with_batch_size(rows_within(sizes.sum::<i64>().try_into()?));
            Ok(builder.build()?)
        })?;
        let mut left = group.num_rows();
        let mut next = || {
            let batch = reader.next().transpose()?;
            left -= batch.as_ref().map_or(0, |batch| batch.num_rows() as i64);
            ensure!(
                if batch.is_some() { left >= 0 } else { left == 0 },
                "a row group has a wrong number of rows"
            );
            Ok(batch)
        };
        while guard::decode(self.name, &mut next)?.is_some_and(|batch| visit(&batch)) {}
        progress.advance(file.len / metadata.metadata().num_row_groups() as u64);
        Ok(())
    }
}

/// A file that threads read at their own places.
#[derive(Clone)]
struct Shared {
    file: Arc<File>,
    len: u64,
    at: u64,
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.at).inspect(|len| self.at += *len as u64)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Self>;

    fn get_read(&self, at: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { at, ..self.clone() }))
    }

    fn get_bytes(&self, at: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if len <= MAX_PART_BYTES && at.saturating_add(len as u64) > self.len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, at)?;
        Ok(bytes.into())
    }
}
