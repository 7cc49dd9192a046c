//! Loads and saves sketch files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use nigh::{
    Contents, ErrorDetail, Groups, Import, Profile, Sketch, SketchView, Theta, ValueType, Window,
};
use nigh_server::parse_size;

use super::kinds::{self, ItemsFlag};
use super::mapping;
use crate::message::note;
use crate::options::Input;
use crate::{atomic_file, interrupt};

/// A Bloom filter's fill is an estimate, so one that is exactly full may seem a little over.
pub(crate) const OVERFULL: f64 = 1.05;

/// The flag of every command that loads a sketch.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct SizeLimit {
    /// The most memory that a sketch file may expand to [default: 256mb, or 256 times its length]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    max_sketch_size: Option<usize>,
}

/// The flags of every command that may be given an image of Apache DataSketches.
#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Loader {
    #[command(flatten)]
    pub(crate) items: ItemsFlag,
    /// The type of the values in a KLL or frequent-items image from DataSketches
    #[arg(long, value_name = "TYPE", value_parser = kinds::value_type(), ignore_case = true)]
    pub(crate) values: Option<ValueType>,
    #[command(flatten)]
    limit: SizeLimit,
}

impl From<SizeLimit> for Loader {
    fn from(limit: SizeLimit) -> Self {
        Self { items: ItemsFlag::default(), values: None, limit }
    }
}

/// What any of our files holds.
pub(crate) enum Saved {
    Sketches(Contents),
    Profile(Profile),
}

impl Loader {
    /// As [`load`](Self::load), but the default limit is higher by `bytes`.
    pub(crate) fn load_allowing(self, path: &Path, bytes: usize) -> Result<Sketch> {
        self.load(path).or_else(|error| {
            let Some(limit) = exceeded_limit(&error) else { return Err(error) };
            let limit = SizeLimit { max_sketch_size: Some(limit.saturating_add(bytes)) };
            Self { limit, ..self }.load(path).or(Err(error))
        })
    }

    pub(crate) fn load(self, path: &Path) -> Result<Sketch> {
        match self.load_any(path)? {
            Contents::Sketch(sketch) => Ok(sketch),
            Contents::Groups(_) => bail!(
                "{} holds a sketch for each group, which only merge, inspect and --load take",
                path.display()
            ),
        }
    }

    /// As [`load`](Self::load), but a window becomes [`plain`].
    pub(crate) fn load_plain(self, path: &Path) -> Result<Sketch> {
        plain(self.load(path)?)
    }

    pub(crate) fn load_any(self, path: &Path) -> Result<Contents> {
        let read = File::open(path).map(|file| self.read(file));
        read.unwrap_or_else(|error| Err(error.into())).with_context(|| unreadable(path))
    }

    /// It opens the file once, so that it may be a pipe.
    pub(crate) fn load_saved(self, path: &Path) -> Result<Saved> {
        let read = || {
            let (mut file, mut start) = (File::open(path)?, Vec::new());
            file.by_ref().take(6).read_to_end(&mut start)?;
            if !Profile::is_file(&start) {
                return self.read(start.chain(file)).map(Saved::Sketches);
            }
            file.read_to_end(&mut start)?;
            self.within_limit(|| Profile::from_bytes(&start)).map(Saved::Profile)
        };
        read().with_context(|| unreadable(path))
    }

    pub(crate) fn load_profile(self, path: &Path) -> Result<Profile> {
        match self.load_saved(path)? {
            Saved::Profile(profile) => Ok(profile),
            Saved::Sketches(_) => {
                bail!("{} holds no profile, which `nigh profile --save` writes", path.display())
            }
        }
    }

    pub(crate) fn load_theta(self, path: &Path) -> Result<Theta> {
        match self.load_plain(path)? {
            Sketch::Theta(sketch) => Ok(*sketch),
            other => bail!(
                "{} holds a {} sketch, and this needs one from `nigh build theta`",
                path.display(),
                other.kind()
            ),
        }
    }

    fn read(self, input: impl Read) -> Result<Contents> {
        let import = Import::default().items(self.items.rule).values(self.values);
        self.within_limit(|| Contents::import_from(input, import))
    }

    fn within_limit<T>(self, decode: impl FnOnce() -> nigh::Result<T>) -> Result<T> {
        let decoded = match self.limit.max_sketch_size {
            Some(bytes) => nigh::with_memory_budget(bytes, decode),
            None => decode(),
        };
        decoded.map_err(|error| match error.detail() {
            Some(&ErrorDetail::Expansion { bytes, .. }) => {
                let advice = format!(
                    "if you trust it, pass --max-sketch-size {}mb or more",
                    (bytes >> 20) + 1
                );
                anyhow::Error::new(error).context(advice)
            }
            Some(ErrorDetail::Allocation(_)) if self.limit.max_sketch_size.is_some() => {
                anyhow::Error::new(error).context("it exceeds --max-sketch-size")
            }
            Some(ErrorDetail::UnknownValueType) => {
                anyhow::Error::new(error).context("it needs --values")
            }
            _ => error.into(),
        })
    }
}

/// The merge of a window's panes, as of its own time. A sketch without panes stays as it is.
pub(crate) fn plain(sketch: Sketch) -> Result<Sketch> {
    Ok(sketch.answers_at(sketch.time().unwrap_or(0), None)?.unwrap_or(sketch))
}

fn exceeded_limit(error: &anyhow::Error) -> Option<usize> {
    match error.downcast_ref().and_then(nigh::Error::detail)? {
        ErrorDetail::Expansion { limit, .. } => (*limit).try_into().ok(),
        _ => None,
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// A sketch file that is read where it lies.
pub(crate) struct Mapped<'p> {
    path: &'p Path,
    bytes: Box<dyn AsRef<[u8]> + Sync>,
}

impl<'p> Mapped<'p> {
    pub(crate) fn open(path: &'p Path, loader: Loader) -> Result<Self> {
        let open = || {
            let bytes = mapping::bytes_of(File::open(path)?)?;
            anyhow::Ok(match (*bytes).as_ref() {
                image if Contents::is_datasketches(image) => {
                    Box::new(loader.read(image)?.try_to_bytes()?)
                }
                _ => bytes,
            })
        };
        Ok(Self { path, bytes: open().with_context(|| unreadable(path))? })
    }

    pub(crate) fn has_groups(&self) -> bool {
        Groups::is_file((*self.bytes).as_ref())
    }

    pub(crate) fn profile(&self, loader: Loader) -> Result<Option<Profile>> {
        let bytes = (*self.bytes).as_ref();
        let loaded =
            Profile::is_file(bytes).then(|| loader.within_limit(|| Profile::from_bytes(bytes)));
        loaded.transpose().with_context(|| unreadable(self.path))
    }

    pub(crate) fn view(&self) -> Result<SketchView<'_>> {
        SketchView::new((*self.bytes).as_ref()).with_context(|| unreadable(self.path))
    }

    pub(crate) fn load(&self, loader: Loader) -> Result<Contents> {
        let loaded = loader.within_limit(|| Contents::from_bytes((*self.bytes).as_ref()));
        loaded.with_context(|| unreadable(self.path))
    }
}

pub(crate) fn save(path: &Path, sketch: &Sketch) -> Result<()> {
    save_whole(path, |file| sketch.write_to(file))
}

pub(crate) fn save_any(path: &Path, contents: &Contents) -> Result<()> {
    save_whole(path, |file| contents.write_to(file))
}

pub(crate) fn save_profile(path: &Path, profile: &Profile) -> Result<()> {
    save_whole(path, |file| profile.write_to(file))
}

/// The sketch of a part of the input must not pass for that of all.
fn save_whole(path: &Path, fill: impl FnOnce(&File) -> std::io::Result<()>) -> Result<()> {
    if interrupt::has_happened() { Ok(()) } else { atomic_file::replace(path, fill) }
}

/// Stays quiet while the error is near `asked`, since a small filter's fill is a rough estimate.
pub(crate) fn warn_if_overfull(sketch: &Sketch, asked: Option<f64>) {
    let summary = sketch.summary();
    let is_worse = |error: &f64| asked.is_none_or(|asked| *error > asked * OVERFULL);
    if let Some(error) = summary.error.filter(|_| summary.fill > Some(OVERFULL)).filter(is_worse) {
        note(format!("the items exceed the filter's --capacity, so its error is now {error:.2e}"));
    }
}

/// Refuses flags that ask for another window than a loaded sketch has.
pub(crate) fn require_window(path: &Path, sketch: &Sketch, asked: Option<Window>) -> Result<()> {
    let shape = |it: Window| (it.span(), it.panes());
    let is_alike = asked.is_none() || asked.map(shape) == sketch.window().map(shape);
    ensure!(is_alike, "{} was not made with that --window and --panes", path.display());
    Ok(())
}

/// As [`require_destination`], for a sketch of `input`, which it must not overwrite.
pub(crate) fn require_destination_for(input: &Input, path: &Path) -> Result<()> {
    ensure!(!input.includes(path), "cannot write {}: it is one of the inputs", path.display());
    require_destination(path)
}

/// Finds a mistyped destination before the input, which may not come twice, is read.
pub(crate) fn require_destination(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    let has_folder = std::path::absolute(path)?.parent().is_some_and(Path::is_dir);
    ensure!(has_folder, "cannot write {}: its folder does not exist", path.display());
    Ok(())
}
