//! `nigh migrate`: checks both sides, has the source offer its keys, and checks again.

mod copy;
mod job;
mod live;
mod rdb;
mod settings;
mod sweep;
mod templates;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use self::job::{Job, Route, Source, routes};
use self::live::LiveSource;
use self::rdb::FileSource;
use super::abilities::Abilities;
use super::endpoint::{Access, Endpoint};
use super::flags::Timeout;
use super::policy::{Action, OnConflict, Policy};
use super::report::Report;
use super::server::Server;
use super::survey::Survey;
use super::target::Target;

/// Copy sketches, strings and sets between Redis, Valkey and nigh
///
/// Keys keep their expiries and databases, and templates go with them. Either side may be a cluster: name any of its nodes. The
/// source may also be an RDB file, and is only read. After an interruption, run the same command
/// again: equal keys count as done.
///
/// Each skipped key is printed with its database and the reason. The exit code is 0 if there is
/// none, 1 if there is any, and 2 on an error.
#[derive(clap::Args)]
#[command(
    after_help = "A URL is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS.
NIGH_FROM_PASSWORD and NIGH_TO_PASSWORD keep passwords off the command line.

Examples:
  nigh migrate --from redis://old:6379 --to redis://new:6379
  nigh migrate --from redis://old --to redis://new --match 'seen:*' --dry-run
  nigh migrate --from redis://old --to redis://new --merge
  nigh migrate --from redis://old --to redis://new --verify
  nigh migrate --from dump.rdb --to redis://new
  nigh migrate --from redis://old/3 --to rediss://app@cluster/0 --to-tls-ca ca.pem --replace"
)]
pub(crate) struct Migrate {
    /// The source: a server, or an RDB file; if the URL has a database, only that one is copied
    #[arg(long, value_name = "URL|FILE")]
    from: OsString,
    /// Copy only this database of the file
    #[arg(long, value_name = "DATABASE")]
    from_db: Option<u32>,
    /// The target; with a database, the keys go into that one
    #[arg(long, value_name = "URL")]
    to: String,
    /// Copy only keys that match this pattern of SCAN
    #[arg(long = "match", value_name = "PATTERN", default_value = "*", hide_default_value = true)]
    pattern: OsString,
    /// Overwrite keys that the target has with another value or expiry
    #[arg(long)]
    replace: bool,
    /// Unite HyperLogLogs, Theta sketches, Bloom filters and sets with the target's, which may be in use
    #[arg(long, conflicts_with_all = ["replace", "delete"])]
    merge: bool,
    /// Delete the target's sketches, strings and sets that match, and that the source lacks
    #[arg(long)]
    delete: bool,
    /// Compare and report, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write nothing, name each key that differs, and exit with 1 if any does; with --merge, the
    /// target may hold more than the source
    #[arg(long, conflicts_with_all = ["replace", "delete", "dry_run"])]
    verify: bool,
    #[command(flatten)]
    timeout: Timeout,

    /// For the source, trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    from_tls_ca: Option<PathBuf>,
    /// A PEM client certificate for the source
    #[arg(long, value_name = "FILE", requires = "from_tls_key", help_heading = "TLS")]
    from_tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "from_tls_cert", help_heading = "TLS")]
    from_tls_key: Option<PathBuf>,
    /// For the target, trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    to_tls_ca: Option<PathBuf>,
    /// A PEM client certificate for the target
    #[arg(long, value_name = "FILE", requires = "to_tls_key", help_heading = "TLS")]
    to_tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "to_tls_cert", help_heading = "TLS")]
    to_tls_key: Option<PathBuf>,

    /// The parser's own complaint would quote a URL that lacks its flag, password and all.
    #[arg(hide = true)]
    stray: Vec<OsString>,
}

impl Migrate {
    pub(crate) fn run(self) -> Result<ExitCode> {
        ensure!(self.stray.is_empty(), "migrate takes only flags: is a pattern's quoting missing?");
        let (source, target) = (self.source_endpoint()?, self.target_endpoint()?);
        let (from, to) = (source.as_ref().map_or(self.from_db, |it| it.database), target.database);
        let (source, mut target) =
            (source.map(Server::connect).transpose()?, Server::connect(target)?);
        let survey = Survey::of(&mut target)?;
        let mut source: Box<dyn Source> = match source {
            None => Box::new(self.open_file()?),
            Some(server) => {
                let mut source = LiveSource::new(server)?;
                let routes = routes(&source.sizes(), from, to)?;
                let crosses_databases = routes.iter().all(|route| route.from != route.to);
                ensure!(
                    !source.is(&target, &survey) || crosses_databases,
                    "the source and the target are the same server"
                );
                source.compare_settings(&mut target)?;
                Box::new(source)
            }
        };
        let routes = routes(&source.sizes(), from, to)?;
        if let Some(database) = to {
            target.select(database)?;
        }
        if self.delete && from.is_some() {
            require_keys_to_keep(&routes, &survey)?;
        } else if self.delete {
            require_something_to_keep(&mut *source, &survey, &mut target)?;
        }
        let policy = self.policy();
        let mut roles = survey.info.iter().filter_map(|info| info.get::<String>("role"));
        ensure!(
            self.verify || roles.all(|role| role == "master"),
            "the target is a replica: name its primary"
        );

        let mut swept = routes.clone();
        let has_all_databases = from.is_none() && to.is_none();
        if has_all_databases {
            // The source may have emptied a whole database.
            let others =
                survey.sizes().into_keys().filter(|db| routes.iter().all(|it| it.to != *db));
            swept.extend(others.map(|database| Route { from: database, to: database, keys: 0 }));
        }
        let expected = (self.pattern == "*").then(|| routes.iter().map(|route| route.keys).sum());
        let report = Report::new(expected, policy);
        let target = Target::new(target, policy, report.transfer())?;
        let mut job = Job { routes, pattern: self.pattern.as_bytes(), target, report };
        let is_whole = has_all_databases && self.pattern == "*";
        let copied = templates::copy(&mut *source, &mut job, is_whole);
        let copied = copied.and_then(|()| source.copy(&mut job)).and_then(|()| {
            match policy.seeks_extra_keys() {
                true => sweep::sweep(&mut *source, &mut job, &swept),
                false => Ok(()),
            }
        });
        let any_listed = job.report.finish();
        copied.context("stopped part-way (the same command goes on from here)")?;

        source.require_undisturbed()?;
        let now = survey.require_same_processes(&mut job.target.server)?;
        let evicted = now.evictions().saturating_sub(survey.evictions());
        ensure!(
            evicted == 0 || policy.action == Action::DryRun,
            "the target evicted {evicted} keys meanwhile, so copies may be missing: raise its maxmemory"
        );
        Ok(ExitCode::from(u8::from(any_listed)))
    }

    fn open_file(&self) -> Result<FileSource> {
        let file = FileSource::open(Path::new(&self.from))?;
        if let Some(database) = self.from_db {
            file.require_database(database)?;
        }
        ensure!(
            !(self.delete && file.is_shard()),
            "the file is that of one node of a cluster, so --delete would remove the keys of all \
             the others: import each primary's file without it"
        );
        Ok(file)
    }

    fn policy(&self) -> Policy {
        let on_conflict = match (self.replace, self.merge) {
            (true, _) => OnConflict::Replace,
            (_, true) => OnConflict::Merge,
            _ => OnConflict::Keep,
        };
        let action = match (self.verify, self.dry_run) {
            (true, _) => Action::Verify,
            (_, true) => Action::DryRun,
            _ => Action::Write,
        };
        Policy { on_conflict, action, deletes: self.delete }
    }

    /// `None` for a file.
    fn source_endpoint(&self) -> Result<Option<Endpoint>> {
        let url = self.from.to_string_lossy();
        let has_scheme = url.contains("://");
        if !has_scheme && Path::new(&self.from).exists() {
            return Ok(None);
        }
        let endpoint = Endpoint::new(Access {
            role: "the source",
            url: &url,
            password_variable: "NIGH_FROM_PASSWORD",
            flag_prefix: "--from-tls",
            ca: self.from_tls_ca.as_deref(),
            identity: self.from_tls_cert.as_deref().zip(self.from_tls_key.as_deref()),
            timeout: self.timeout.duration(),
        });
        // The name is not quoted, since it may be a mistyped URL with a password.
        let endpoint =
            if has_scheme { endpoint? } else { endpoint.context("--from names no file")? };
        ensure!(self.from_db.is_none(), "--from-db is for a file: end the URL with /DATABASE");
        Ok(Some(endpoint))
    }

    fn target_endpoint(&self) -> Result<Endpoint> {
        Endpoint::new(Access {
            role: "the target",
            url: &self.to,
            password_variable: "NIGH_TO_PASSWORD",
            flag_prefix: "--to-tls",
            ca: self.to_tls_ca.as_deref(),
            identity: self.to_tls_cert.as_deref().zip(self.to_tls_key.as_deref()),
            timeout: self.timeout.duration(),
        })
    }
}

/// The number of an empty database is more likely mistyped than a wish to empty the target.
fn require_keys_to_keep(routes: &[Route], target: &Survey) -> Result<()> {
    for Route { from, to, keys } in routes {
        ensure!(
            *keys > 0 || !target.sizes().contains_key(to),
            "database {from} of the source is empty, so --delete would empty database {to} of the \
             target: check the number, or use FLUSHDB if that is meant"
        );
    }
    Ok(())
}

/// An empty source has more likely lost its data, or is the wrong server.
fn require_something_to_keep(
    source: &mut dyn Source,
    survey: &Survey,
    target: &mut Server,
) -> Result<()> {
    if !source.sizes().is_empty() {
        return Ok(());
    }
    ensure!(
        survey.sizes().is_empty(),
        "the source has no keys, so --delete would empty the target: check --from, or use FLUSHALL \
         if that is meant"
    );
    if source.templates()?.is_ok_and(|ours| ours.is_empty()) {
        let abilities = Abilities::of(target)?;
        let theirs = super::templates::list(target, &abilities)?.into_iter().flatten().flatten();
        ensure!(
            theirs.flat_map(|(_, all)| all).next().is_none(),
            "the source is empty, so --delete would remove all of the target's templates: check --from"
        );
    }
    Ok(())
}
