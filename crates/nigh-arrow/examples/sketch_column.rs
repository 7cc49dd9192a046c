//! A whole binding, from the public API: it sketches the last column of an Arrow IPC file.
//!
//! Usage: `sketch_column TABLE SKETCH KIND [CAPACITY] [LAYOUT] [ITEMS]`

use std::error::Error;
use std::fs::File;
use std::process::ExitCode;

use arrow_ipc::reader::FileReader;
use nigh::{Feed, ItemRule, Kind, Rows, Spec};
use nigh_arrow::{Bump, Column, Columns};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn read(
    table: &str,
    are_numbers: bool,
    mut add: impl FnMut(Rows<'_>) -> nigh::Result<()>,
) -> Result<()> {
    for batch in FileReader::try_new_buffered(File::open(table)?, None)? {
        let batch = batch?;
        let last = batch.num_columns().checked_sub(1).ok_or("the table has no columns")?;
        let column = Column::new(batch.schema_ref().field(last), batch.column(last));
        let columns =
            if are_numbers { Columns::of_numbers(column) } else { Columns::of_items(column) };
        add(columns.read(&Bump::new())?.rows())?;
    }
    Ok(())
}

fn run(arguments: &[String]) -> Result<()> {
    let [table, output, kind, settings @ ..] = arguments else {
        return Err("usage: sketch_column TABLE SKETCH KIND [CAPACITY] [LAYOUT] [ITEMS]".into());
    };
    let mut spec = Spec::new(kind.parse()?);
    for setting in settings {
        spec = match (setting.parse::<u64>(), setting.parse::<ItemRule>()) {
            (Ok(capacity), _) => spec.capacity(capacity),
            (_, Ok(rule)) => spec.items(rule),
            _ => spec.layout(setting.parse()?),
        };
    }
    let sketch = if spec.kind() == Kind::Bloomier {
        let mut collector = spec.collector()?;
        read(table, false, |rows| collector.add(rows))?;
        collector.finish()?
    } else {
        let (mut sketch, mut feed) = (spec.build()?, Feed::new());
        read(table, sketch.takes_numbers(), |rows| feed.add(&mut sketch, rows))?;
        sketch
    };
    Ok(sketch.write_to(File::create(output)?)?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Vec::from_iter(std::env::args().skip(1))) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::from(2)
}
