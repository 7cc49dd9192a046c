//! `nigh keys`.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use redis::{FromRedisValue, Value};

use super::flags::ConnectionFlags;
use super::server::{Request, Server};
use super::survey::{Placement, Survey};
use super::values::{self, KeyType};
use super::{Cause, PerKey, Skip, templates};
use crate::message::{escaped, note};
use crate::output::{Cell, Output};

/// SKETCH.INFO may read a whole sketch, and a host answers a pipeline before it turns to others.
pub(super) const KEYS_PER_PIPELINE: usize = 100;

/// List a server's sketches with their memory, fill and present error, worst first
///
/// The server is nigh serve, or Valkey or Redis with the nigh module, and may be any node of a
/// cluster. A fill above 1 means overfull. The last column says if a sketch is full or past its
/// error. The exit code is 1 if a sketch could not be read.
#[derive(clap::Args)]
#[command(after_help = "NIGH_PASSWORD keeps the password off the command line.

Examples:
  nigh keys redis://localhost
  nigh keys --sort memory -n 20 redis://localhost
  nigh keys --match 'seen:*' --json redis://cache:6380/2")]
pub(crate) struct Keys {
    /// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS; without a database,
    /// all are listed
    url: String,
    /// List only keys that match this pattern of SCAN
    #[arg(long = "match", value_name = "PATTERN", default_value = "*", hide_default_value = true)]
    pattern: OsString,
    /// What comes first: sketches in trouble and then the highest error, or the highest fill or memory
    #[arg(long, value_enum, default_value_t = Order::Error)]
    sort: Order,
    /// List only this many
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Error,
    Fill,
    Memory,
}

struct Row {
    database: u32,
    key: Vec<u8>,
    kind: String,
    layout: String,
    bytes: u64,
    items: Option<u64>,
    fill: Option<f64>,
    error: Option<f64>,
    trouble: Option<String>,
}

impl Keys {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut server = self.connection.connect(&self.url)?;
        let (survey, placement) = (Survey::of(&mut server)?, Placement::of(&mut server)?);
        require_sketch_info(&mut server)?;
        let databases = match server.endpoint.database {
            Some(only) => BTreeSet::from([only]),
            None => survey.sizes().into_keys().chain([0]).collect(),
        };
        let (mut rows, mut all_read) = (Vec::new(), true);
        for database in databases {
            server.select(database)?;
            server.scan(self.pattern.as_bytes(), |server, page| {
                for keys in page.chunks(KEYS_PER_PIPELINE) {
                    for (key, row) in describe(server, database, keys)? {
                        match row {
                            Ok(row) => rows.push(row),
                            Err(skip) => {
                                let key = escaped(key);
                                note(format_args!(
                                    "cannot read {key} in database {database}: {skip}"
                                ));
                                all_read = false;
                            }
                        }
                    }
                }
                if self.limit.is_some_and(|limit| rows.len() / 2 > limit.get()) {
                    self.rank(&mut rows);
                }
                Ok(())
            })?;
        }
        self.rank(&mut rows);
        self.print(&rows)?;
        for pattern in templates::uneven(&mut server)? {
            note(format_args!(
                "the primaries differ in their template for {}: set it on each of them",
                escaped(&pattern)
            ));
        }
        survey.require_same_processes(&mut server)?;
        placement.require_unmoved(&mut server)?;
        Ok(ExitCode::from(u8::from(!all_read)))
    }

    /// Leaves the worst, in order and once each.
    fn rank(&self, rows: &mut Vec<Row>) {
        rows.sort_by(|a, b| a.place().cmp(&b.place()));
        rows.dedup_by(|a, b| a.place() == b.place());
        rows.sort_by(|a, b| {
            let pairs = std::iter::zip(b.badness(self.sort), a.badness(self.sort));
            pairs.fold(Ordering::Equal, |order, (b, a)| order.then(b.total_cmp(&a)))
        });
        rows.truncate(self.limit.map_or(usize::MAX, NonZeroUsize::get));
    }

    fn print(&self, rows: &[Row]) -> Result<()> {
        let columns =
            ["database", "key", "kind", "layout", "bytes", "items", "fill", "error", "trouble"];
        let mut table = self.output.table(columns);
        for row in rows {
            table.row([
                Cell::Count(row.database.into()),
                Cell::Text(&row.key),
                row.kind.as_str().into(),
                row.layout.as_str().into(),
                Cell::Bytes(row.bytes),
                row.items.map_or(Cell::Null, Cell::Count),
                row.fill.map_or(Cell::Null, Cell::Real),
                row.error.map_or(Cell::Null, Cell::Real),
                row.trouble.as_deref().map_or(Cell::Null, Cell::from),
            ])?;
        }
        table.finish()
    }
}

impl Row {
    /// From the reply to SKETCH.INFO.
    fn new(database: u32, key: &[u8], mut info: HashMap<String, Value>) -> Option<Self> {
        fn take<T: FromRedisValue>(info: &mut HashMap<String, Value>, name: &str) -> Option<T> {
            redis::from_redis_value(info.remove(name)?).ok()
        }
        let info = &mut info;
        Some(Self {
            database,
            key: key.to_vec(),
            kind: take(info, "kind")?,
            layout: take(info, "layout")?,
            bytes: take(info, "bytes")?,
            items: take(info, "items")?,
            fill: take(info, "fill")?,
            error: take(info, "error")?,
            trouble: take(info, "trouble"),
        })
    }

    fn place(&self) -> (u32, &[u8]) {
        (self.database, &self.key)
    }

    /// The measure asked for, and then the others for ties. One that it lacks counts as the best.
    fn badness(&self, order: Order) -> [f64; 4] {
        let (error, fill) = (self.error.unwrap_or(-1.0), self.fill.unwrap_or(-1.0));
        let (memory, trouble) = (self.bytes as f64, f64::from(self.trouble.is_some()));
        match order {
            Order::Error => [trouble, error, fill, memory],
            Order::Fill => [fill, trouble, error, memory],
            Order::Memory => [memory, trouble, error, fill],
        }
    }
}

pub(super) fn require_sketch_info(server: &mut Server) -> Result<()> {
    ensure!(
        server.has_command("sketch.info")?,
        "the server has no SKETCH.INFO: it must be nigh serve, or have the nigh module"
    );
    Ok(())
}

/// A row, or why there is none, for each of the keys that is a sketch.
fn describe<'k>(
    server: &mut Server,
    database: u32,
    keys: &[&'k [u8]],
) -> Result<Vec<(&'k [u8], PerKey<Row>)>> {
    let (mut rows, mut candidates) = (Vec::new(), Vec::new());
    for (&key, found) in keys.iter().zip(values::types(server, keys)?) {
        match found {
            Ok(Some(key_type @ (KeyType::String | KeyType::Module(_)))) => {
                candidates.push((key, key_type))
            }
            Ok(_) => {}
            Err(skip) => rows.push((key, Err(skip))),
        }
    }
    let requests: Vec<_> =
        candidates.iter().map(|(key, _)| Request::new(key, &[b"SKETCH.INFO", key])).collect();
    for ((key, key_type), reply) in candidates.into_iter().zip(server.pipeline(&requests)?) {
        let unusual = || Skip::new("the reply to SKETCH.INFO does not have the usual form".into());
        match reply {
            Ok(info) => rows.push((key, Row::new(database, key, info).ok_or_else(unusual))),
            // Only this reply tells a plain string from a HyperLogLog.
            Err(skip) if key_type == KeyType::String && skip.cause == Cause::WrongType => {}
            // It has expired or been deleted since.
            Err(_) if matches!(values::types(server, &[key])?[..], [Ok(None)]) => {}
            Err(skip) => rows.push((key, Err(skip))),
        }
    }
    Ok(rows)
}
