//! nigh beside Redis with RedisBloom. Each line gives ours, theirs, and how much better ours is.

mod crowd;
mod throughput;
mod workloads;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use nigh_bench::process::{Process, nigh_binary};
use tempfile::TempDir;

#[derive(Parser)]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// RedisBloom's shared library, to load into a new Redis
    #[arg(long, required_unless_present = "redis")]
    redisbloom: Option<PathBuf>,
    /// The Redis to start
    #[arg(long, default_value = "redis-server")]
    redis_server: PathBuf,
    /// A running Redis with RedisBloom instead. Keys that begin with nigh-bench are overwritten
    #[arg(long, conflicts_with_all = ["redisbloom", "durable"])]
    redis: Option<SocketAddr>,
    /// Measure libnigh_module.so inside that same Redis, not `nigh serve`
    #[arg(long, conflicts_with = "native")]
    module: Option<PathBuf>,
    /// Give nigh `default-layout native`
    #[arg(long)]
    native: bool,
    /// Give nigh its default log, and Redis `appendonly yes`
    #[arg(long)]
    durable: bool,
    /// Only the commands whose names contain one of these
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Multiplies the items in a round
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    /// 1,000 items a command, 16 commands in flight
    Batched,
    /// 1 item a command, 1,000 commands in flight
    Pipelined,
    /// 1 item a command, 50 connections, no pipeline
    Concurrent,
    /// PFCOUNT over 30 dense keys
    Union,
    /// Resident memory with 100,000 small keys
    Memory,
}

/// The process goes before its folder.
type Started = (Process, TempDir);

impl Options {
    /// The host keeps PF* for itself, so the module has nothing to show there.
    fn includes(&self, command: &str) -> bool {
        let wanted = self.only.is_empty() || self.only.iter().any(|part| command.contains(part));
        wanted && !(self.module.is_some() && command.starts_with("PF"))
    }

    fn start_ours(&self) -> Result<Started> {
        if let Some(module) = &self.module {
            return self.start_redis(module);
        }
        let mut args =
            vec!["serve", "--default-layout", if self.native { "native" } else { "redis" }];
        args.extend((!self.durable).then_some("--in-memory"));
        start(&nigh_binary()?, &args)
    }

    fn start_rival(&self) -> Result<Started> {
        self.start_redis(
            self.redisbloom
                .as_ref()
                .context("this part needs --redisbloom, for a fresh process")?,
        )
    }

    fn start_redis(&self, module: &Path) -> Result<Started> {
        let module = std::path::absolute(module)?.display().to_string();
        let append_only = if self.durable { "yes" } else { "no" };
        start(
            &self.redis_server,
            &["--save", "", "--appendonly", append_only, "--loadmodule", &module],
        )
    }
}

fn start(program: &Path, args: &[&str]) -> Result<Started> {
    let folder = tempfile::tempdir()?;
    Ok((Process::start(program, args, folder.path())?, folder))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let ours = options.start_ours()?;
    let rival = options.redis.is_none().then(|| options.start_rival()).transpose()?;
    let theirs =
        options.redis.or(rival.as_ref().map(|rival| rival.0.address)).context("no rival")?;
    for &part in parts {
        match part {
            Part::Union => throughput::compare_union(&options, [ours.0.address, theirs])?,
            Part::Memory => compare_memory(&options)?,
            _ => throughput::compare(&options, part, [ours.0.address, theirs])?,
        }
    }
    Ok(())
}

/// Each key has its family's defaults, or a small size where there are none, and ten items.
fn compare_memory(options: &Options) -> Result<()> {
    const FAMILIES: [(&str, &[&str]); 6] = [
        ("PFADD", &["PFADD @ a b c d e f g h i j"]),
        ("BF.MADD", &["BF.MADD @ a b c d e f g h i j"]),
        ("CF.INSERT", &["CF.INSERT @ ITEMS a b c d e f g h i j"]),
        (
            "CMS.INCRBY",
            &["CMS.INITBYDIM @ 20 4", "CMS.INCRBY @ a 1 b 1 c 1 d 1 e 1 f 1 g 1 h 1 i 1 j 1"],
        ),
        ("TOPK.ADD", &["TOPK.RESERVE @ 10", "TOPK.ADD @ a b c d e f g h i j"]),
        ("TDIGEST.ADD", &["TDIGEST.CREATE @", "TDIGEST.ADD @ 1 2 3 4 5 6 7 8 9 10"]),
    ];
    for (name, commands) in FAMILIES.into_iter().filter(|(name, _)| options.includes(name)) {
        let resident = |(server, _folder): Started| {
            let for_key = |key| {
                commands.iter().map(move |command| command.replace('@', &format!("key:{key}")))
            };
            server.client()?.run_all((0..100_000).flat_map(for_key))?;
            server.memory("VmRSS").map(|bytes| bytes / 1e6)
        };
        let (ours, theirs) = (resident(options.start_ours()?)?, resident(options.start_rival()?)?);
        println!("Memory\t{name}\t{ours:.1} MB\t{theirs:.1} MB\t{:.2}x", theirs / ours);
    }
    Ok(())
}
