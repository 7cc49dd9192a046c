use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nigh::{Parameter, Summary};

use crate::output::{Cell, Output};
use crate::sketch::file::{Loader, Mapped};

/// Show a sketch file's kind, size, fill, present error and parameters
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nigh inspect blocked.nigh
  nigh inspect --json days/*.nigh")]
pub(crate) struct Inspect {
    /// Sketch files
    #[arg(value_name = "SKETCH", required = true)]
    sketches: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    loader: Loader,
}

impl Inspect {
    pub(super) fn run(self) -> Result<()> {
        let described = self.sketches.iter().map(|path| self.describe(path));
        let described = described.collect::<Result<Vec<_>>>()?;
        let mut table = self.output.table(["property", "value"]);
        for (path, description) in self.sketches.iter().zip(&described) {
            let mut properties = vec![("file", Cell::Text(path.as_os_str().as_bytes()))];
            properties.extend(description.properties());
            if self.output.json {
                table.set_keys(properties.iter().map(|(name, _)| *name));
                table.row(properties.into_iter().map(|(_, value)| value))?;
            } else {
                for (name, value) in properties {
                    table.row([name.into(), value])?;
                }
            }
        }
        table.finish()
    }

    fn describe(&self, path: &Path) -> Result<Description> {
        let file = Mapped::open(path, self.loader)?;
        if let Some(profile) = file.profile(self.loader)? {
            return Ok(Description::Profile {
                rows: profile.rows(),
                columns: profile.columns().len(),
            });
        }
        if !file.has_groups() {
            return Ok(Description::Sketches(file.view()?.summary(), None));
        }
        let all = file.load(self.loader)?;
        let groups = all.as_groups().map(|it| (it.len() as u64, it.columns().join(",")));
        Ok(Description::Sketches(all.summary(), groups))
    }
}

enum Description {
    /// With the number of its groups and their columns, if it has any.
    Sketches(Summary, Option<(u64, String)>),
    Profile {
        rows: u64,
        columns: usize,
    },
}

impl Description {
    fn properties(&self) -> Vec<(&'static str, Cell<'_>)> {
        match self {
            Self::Sketches(summary, None) => properties(summary),
            Self::Sketches(summary, Some((len, by))) => [
                properties(summary),
                vec![("groups", Cell::Count(*len)), ("by", by.as_str().into())],
            ]
            .concat(),
            Self::Profile { rows, columns } => vec![
                ("kind", "profile".into()),
                ("rows", Cell::Count(*rows)),
                ("columns", Cell::Count(*columns as u64)),
            ],
        }
    }
}

fn properties(summary: &Summary) -> Vec<(&'static str, Cell<'static>)> {
    let mut properties = vec![
        ("kind", summary.kind.name().into()),
        ("layout", summary.layout.name().into()),
        ("bytes", Cell::Bytes(summary.bytes as u64)),
        ("items", summary.items.map_or(Cell::Null, Cell::Count)),
        ("fill", summary.fill.map_or(Cell::Null, Cell::Real)),
        ("error", summary.error.map_or(Cell::Null, Cell::Real)),
    ];
    properties.extend(summary.parameters.iter().map(|&(name, value)| match value {
        Parameter::Integer(value) => (name, Cell::Count(value)),
        Parameter::Real(value) => (name, Cell::Real(value)),
        Parameter::Word(word) => (name, word.into()),
        _ => (name, Cell::Null),
    }));
    properties
}
