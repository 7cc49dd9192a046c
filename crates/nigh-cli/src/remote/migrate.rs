//! `nigh migrate`: checks both sides, and walks the source's databases and nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use redis::InfoDict;

use super::abilities::Abilities;
use super::copy::Copier;
use super::endpoint::{Access, Endpoint};
use super::flags::Timeout;
use super::report::Report;
use super::server::Server;
use super::target::Target;
use super::{Skip, per_key};
use crate::message::note;

/// Enough keys to hide the round trips, and few enough that the source's other clients hardly wait.
const PAGE_KEYS: &[u8] = b"2000";

/// Copy sketches, strings and sets between Redis, Valkey and nigh
///
/// Keys keep their expiries and databases. Either side may be a cluster: name any of its nodes. The
/// source is only read. After an interruption, run the same command again: equal keys count as done.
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
  nigh migrate --from redis://old/3 --to rediss://app@cluster/0 --to-tls-ca ca.pem --replace"
)]
pub(crate) struct Migrate {
    /// The source; with a database, only that one is copied
    #[arg(long, value_name = "URL")]
    from: String,
    /// The target; with a database, the keys go into that one
    #[arg(long, value_name = "URL")]
    to: String,
    /// Copy only keys that match this pattern of SCAN
    #[arg(long = "match", value_name = "PATTERN", default_value = "*", hide_default_value = true)]
    pattern: OsString,
    /// Overwrite keys that the target has with another value or expiry
    #[arg(long)]
    replace: bool,
    /// Compare and report, but write nothing
    #[arg(long)]
    dry_run: bool,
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

/// A database of the source, where its keys go, and how many it has.
struct Route {
    from: u32,
    to: u32,
    keys: u64,
}

impl Migrate {
    pub(crate) fn run(self) -> Result<ExitCode> {
        ensure!(self.stray.is_empty(), "migrate takes only flags: is a pattern's quoting missing?");
        let (source, target) = self.endpoints()?;
        let (mut source, mut target) = (Server::connect(source)?, Server::connect(target)?);
        let (source_info, target_info) = (survey(&mut source)?, survey(&mut target)?);
        let routes = routes(&source_info, source.endpoint.database, target.endpoint.database)?;
        if let Some(database) = source.endpoint.database {
            source.select(database)?;
        }
        if let Some(database) = target.endpoint.database {
            target.select(database)?;
        }
        let is_one_server = source.endpoint.address == target.endpoint.address
            || !run_ids(&source_info).is_disjoint(&run_ids(&target_info));
        let crosses_databases = routes.iter().all(|route| route.from != route.to);
        ensure!(
            !is_one_server || crosses_databases,
            "the source and the target are the same server"
        );
        ensure!(
            target_info
                .iter()
                .all(|info| info.get::<String>("role").is_none_or(|role| role == "master")),
            "the target is a replica: name its primary"
        );
        source_info.iter().try_for_each(require_synced)?;
        let source_abilities = Abilities::of(&mut source)?;

        let expected = (self.pattern == "*").then(|| routes.iter().map(|route| route.keys).sum());
        let mut report = Report::new(expected, self.dry_run);
        let mut target = Target::new(target, self.replace, self.dry_run, report.transfer())?;
        let slots = source.slot_owners()?;
        let was_moving = has_open_slots(&mut source)?;
        let mut copier = Copier {
            source: &mut source,
            source_abilities: &source_abilities,
            target: &mut target,
            report: &mut report,
        };
        let copied = routes.iter().try_for_each(|route| self.copy_database(&mut copier, route));
        let any_skipped = report.finish();
        copied.context("stopped part-way (the same command goes on from here)")?;

        let target_info_now = target.server.info()?;
        // A SCAN cursor means nothing to the next process, and a target may have come back empty.
        for (role, before, now) in
            [("source", &source_info, &source.info()?), ("target", &target_info, &target_info_now)]
        {
            ensure!(
                run_ids(before).is_subset(&run_ids(now)),
                "the {role} restarted or failed over meanwhile, so keys may be missing: run this again"
            );
        }
        // A key that moves to a node that has been scanned already is never seen.
        ensure!(
            !was_moving && !has_open_slots(&mut source)? && source.slot_owners()? == slots,
            "the source's slots were moving, so keys may have been missed: run this again afterwards"
        );
        let evicted = evictions(&target_info_now).saturating_sub(evictions(&target_info));
        ensure!(
            evicted == 0 || self.dry_run,
            "the target evicted {evicted} keys meanwhile, so copies may be missing: raise its maxmemory"
        );
        Ok(ExitCode::from(u8::from(any_skipped)))
    }

    fn endpoints(&self) -> Result<(Endpoint, Endpoint)> {
        let source = Endpoint::new(Access {
            role: "the source",
            url: &self.from,
            password_variable: "NIGH_FROM_PASSWORD",
            flag_prefix: "--from-tls",
            ca: self.from_tls_ca.as_deref(),
            identity: self.from_tls_cert.as_deref().zip(self.from_tls_key.as_deref()),
            timeout: self.timeout.duration(),
        })?;
        let target = Endpoint::new(Access {
            role: "the target",
            url: &self.to,
            password_variable: "NIGH_TO_PASSWORD",
            flag_prefix: "--to-tls",
            ca: self.to_tls_ca.as_deref(),
            identity: self.to_tls_cert.as_deref().zip(self.to_tls_key.as_deref()),
            timeout: self.timeout.duration(),
        })?;
        Ok((source, target))
    }

    fn copy_database(&self, copier: &mut Copier<'_>, route: &Route) -> Result<()> {
        copier.report.database = route.from;
        copier.source.select(route.from)?;
        let nowhere = per_key(copier.target.server.select(route.to))?.err().map(|skip| {
            Skip::new(format!("{skip}: end the URLs with /{} and /0 to copy into 0", route.from))
        });
        for node in copier.source.primaries() {
            let mut cursor = b"0".to_vec();
            loop {
                let scan: [&[u8]; 6] =
                    [b"SCAN", &cursor, b"MATCH", self.pattern.as_bytes(), b"COUNT", PAGE_KEYS];
                let mut page: Vec<Vec<u8>>;
                (cursor, page) = copier.source.ask(node, &scan)?;
                page.sort_unstable();
                page.dedup();
                let keys: Vec<_> = page.iter().map(Vec::as_slice).collect();
                match &nowhere {
                    Some(skip) => {
                        keys.iter().for_each(|key| copier.report.record(key, Err(skip.clone())))
                    }
                    None => copier.copy(&keys)?,
                }
                copier.report.flush();
                if cursor == b"0" {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// INFO of each primary.
fn survey(server: &mut Server) -> Result<Vec<InfoDict>> {
    let (info, role) = (server.info()?, server.role());
    let is_clustered = info.iter().any(|info| info.get::<u8>("cluster_enabled") == Some(1));
    ensure!(server.is_cluster() || !is_clustered, "{role} is a cluster, but refuses CLUSTER SLOTS");
    Ok(info)
}

fn routes(source: &[InfoDict], from: Option<u32>, to: Option<u32>) -> Result<Vec<Route>> {
    let mut sizes = BTreeMap::<u32, u64>::new();
    for info in source {
        // Such as `db3:keys=7,expires=0`.
        for (database, keys) in info.keys().filter_map(|field| {
            let database = field.strip_prefix("db")?.parse().ok()?;
            let counts: String = info.get(field)?;
            Some((database, counts.strip_prefix("keys=")?.split(',').next()?.parse::<u64>().ok()?))
        }) {
            *sizes.entry(database).or_default() += keys;
        }
    }
    ensure!(
        from.is_some() || to.is_none() || sizes.keys().all(|database| *database == 0),
        "--to names a database, and the source has keys outside database 0: name one in --from \
         too, or none in either to keep each key in its own"
    );
    // Database 0 is walked whatever INFO says, since a proxy's INFO may lack the counts.
    let databases = from
        .map_or_else(|| sizes.keys().copied().chain([0]).collect(), |only| BTreeSet::from([only]));
    let route =
        |from| Route { from, to: to.unwrap_or(from), keys: sizes.get(&from).copied().unwrap_or(0) };
    Ok(databases.into_iter().map(route).collect())
}

fn run_ids(info: &[InfoDict]) -> BTreeSet<String> {
    info.iter().filter_map(|info| info.get("run_id")).collect()
}

/// A replica answers reads before it has its primary's keys.
fn require_synced(info: &InfoDict) -> Result<()> {
    if info.get::<String>("master_link_status").is_none_or(|status| status == "up") {
        return Ok(());
    }
    let was_synced =
        info.get::<i64>("master_link_down_since_seconds").is_some_and(|time| time >= 0);
    ensure!(
        was_synced && info.get::<u8>("master_sync_in_progress") != Some(1),
        "the source is a replica that has not finished its sync: wait for that, or name its primary"
    );
    note("the source is a replica that has lost its primary, so it may lack the latest writes");
    Ok(())
}

fn evictions(info: &[InfoDict]) -> u64 {
    info.iter().filter_map(|info| info.get::<u64>("evicted_keys")).sum()
}

/// Whether a slot is on its way to another node, which only the node that gives it up need know.
fn has_open_slots(server: &mut Server) -> Result<bool> {
    for node in if server.is_cluster() { server.primaries() } else { Vec::new() } {
        let nodes: Option<String> = server.try_ask(node, &[b"CLUSTER", b"NODES"])?;
        if nodes.is_some_and(|nodes| nodes.contains("->-")) {
            return Ok(true);
        }
    }
    Ok(false)
}
