//! INFO, under Redis's field names, so that existing exporters work.

use std::fmt::{Display, Write};
use std::sync::atomic::Ordering::Relaxed;

use nigh_commands::args::is;
use nigh_commands::{Args, Outcome, machine};

use super::admin::last_save_time;
use super::context::ServerContext;
use super::{BLOOM_MODULE_VERSION, REDIS_VERSION, ServerCommand, rows};
use crate::engine::Paused;
use crate::process;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Server {
    "INFO [section ...]", -1, Read, None, info,
        "Server, clients, memory, persistence, stats, replication, cpu, modules, errorstats, cluster and keyspace; \
         `commandstats` or `all` adds counts for each command.";
});

type Section = (&'static str, fn(&mut Report, &ServerContext<'_>));

const SECTIONS: [Section; 11] = [
    ("Server", server),
    ("Clients", clients),
    ("Memory", memory),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", replication),
    ("CPU", cpu),
    ("Modules", modules),
    ("Commandstats", command_stats),
    ("Errorstats", error_stats),
    ("Cluster", |report, _| report.field("cluster_enabled", 0)),
];

#[derive(Default)]
struct Report(String);

impl Report {
    fn section(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        let _ = write!(self.0, "{gap}# {title}\r\n");
    }

    fn field(&mut self, name: impl Display, value: impl Display) {
        let _ = write!(self.0, "{name}:{value}\r\n");
    }

    fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        let power = (bytes.max(1).ilog2() / 10).min(4);
        let scaled = bytes as f64 / 1024f64.powi(power as i32);
        let human = if power == 0 {
            format!("{bytes}B")
        } else {
            format!("{scaled:.2}{}", &"BKMGT"[power as usize..][..1])
        };
        self.field(format_args!("{name}_human"), human);
    }
}

fn info(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let asked = |name| args[1..].iter().any(|word| is(word, name));
    let usual = args.len() == 1 || asked("default");
    let wanted = |title| {
        asked(title) || asked("all") || asked("everything") || (usual && title != "Commandstats")
    };
    let mut report = Report::default();
    for (title, write) in SECTIONS.into_iter().filter(|(title, _)| wanted(title)) {
        report.section(title);
        write(&mut report, context);
    }
    if let Some(counts) = context.key_counts.filter(|_| wanted("Keyspace")) {
        report.section("Keyspace");
        for (db, (keys, expiring)) in counts.iter().enumerate().filter(|(_, (keys, _))| *keys > 0) {
            report.field(
                format_args!("db{db}"),
                format_args!("keys={keys},expires={expiring},avg_ttl=0"),
            );
        }
    }
    context.reply.verbatim(&report.0);
    Ok(())
}

fn server(report: &mut Report, context: &ServerContext<'_>) {
    let uptime = context.now.saturating_sub(context.started) / 1_000_000;
    report.field("redis_version", REDIS_VERSION);
    report.field("nigh_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", "standalone");
    report.field("os", format_args!("{} {}", std::env::consts::OS, std::env::consts::ARCH));
    report.field("arch_bits", usize::BITS);
    report.field("process_id", std::process::id());
    report.field("run_id", format_args!("{:040x}", context.run_id));
    report.field("tcp_port", context.config.port);
    report.field("server_time_usec", context.now);
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    report.field("threads", context.config.threads);
}

fn clients(report: &mut Report, context: &ServerContext<'_>) {
    report.field("connected_clients", context.clients.len());
    report.field("maxclients", context.config.limits.connections);
    report.field("blocked_clients", 0);
    let paused = match context.clients.pause.current() {
        None => "none",
        Some(Paused::Writes) => "write",
        Some(Paused::All) => "all",
    };
    report.field("paused_actions", paused);
}

fn memory(report: &mut Report, context: &ServerContext<'_>) {
    let memory = context.memory;
    report.size("used_memory", memory.used());
    report.size("used_memory_rss", process::resident_bytes());
    report.size("used_memory_peak", memory.peak());
    report.field("used_memory_dataset", memory.dataset());
    report.size("total_system_memory", machine::memory().unwrap_or(0));
    report.size("maxmemory", memory.limit.load(Relaxed));
    report.field("maxmemory_policy", "noeviction");
    report.field("mem_clients_normal", context.clients.buffered());
    report.field("lazyfree_pending_objects", context.garbage.count());
}

/// Snapshots stand under Redis's `rdb_` names and the log under `aof_`.
fn persistence(report: &mut Report, context: &ServerContext<'_>) {
    let health = |well: bool| if well { "ok" } else { "err" };
    let persistence = context.persistence;
    let status = persistence.map(|persistence| persistence.status());
    let saved_well = health(status.is_none_or(|status| !status.failed));
    report.field("loading", u8::from(context.loading));
    report.field(
        "rdb_changes_since_last_save",
        persistence.map_or(0, |persistence| persistence.changes.load(Relaxed)),
    );
    report.field("rdb_bgsave_in_progress", u8::from(status.is_some_and(|status| status.running)));
    report.field("rdb_last_save_time", last_save_time(context));
    report.field("rdb_last_bgsave_status", saved_well);
    report.field(
        "rdb_last_bgsave_time_sec",
        status.and_then(|status| status.last_seconds).map_or(-1, |seconds| seconds as i64),
    );
    report.field("rdb_saves", status.map_or(0, |status| status.saves));
    report.field("aof_enabled", u8::from(persistence.is_some()));
    report.field("aof_rewrite_in_progress", 0);
    report.field("aof_last_bgrewrite_status", saved_well);
    report.field(
        "aof_last_write_status",
        health(persistence.is_none_or(|persistence| persistence.log.is_writable())),
    );
    if let Some((persistence, status)) = persistence.zip(status) {
        report.field("aof_current_size", status.snapshot_bytes + persistence.log_bytes());
        report.field("aof_base_size", status.snapshot_bytes);
    }
}

fn stats(report: &mut Report, context: &ServerContext<'_>) {
    let stats = context.stats;
    let calls = rows().iter().map(|row| stats.calls(row.index));
    report.field("total_connections_received", stats.total(|counters| &counters.connections));
    report.field("total_commands_processed", calls.sum::<u64>());
    report.field("total_net_input_bytes", stats.total(|counters| &counters.bytes_in));
    report.field("total_net_output_bytes", stats.total(|counters| &counters.bytes_out));
    report.field("rejected_connections", stats.total(|counters| &counters.rejected_connections));
    report.field("expired_keys", stats.total(|counters| &counters.expired_keys));
    report.field("evicted_keys", 0);
    report.field("keyspace_hits", stats.total(|counters| &counters.hits));
    report.field("keyspace_misses", stats.total(|counters| &counters.misses));
    report.field("total_error_replies", stats.errors().map(|(_, count)| count).sum::<u64>());
    report.field("full_filter_refusals", stats.total(|counters| &counters.full_filter_refusals));
}

fn error_stats(report: &mut Report, context: &ServerContext<'_>) {
    for (code, count) in context.stats.errors().filter(|(_, count)| *count > 0) {
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn replication(report: &mut Report, _: &ServerContext<'_>) {
    report.field("role", "master");
    report.field("connected_slaves", 0);
}

fn cpu(report: &mut Report, _: &ServerContext<'_>) {
    for (name, time) in ["used_cpu_sys", "used_cpu_user"].into_iter().zip(process::cpu_times()) {
        report.field(name, format_args!("{}.{:06}", time.as_secs(), time.subsec_micros()));
    }
}

fn modules(report: &mut Report, _: &ServerContext<'_>) {
    report.field(
        "module",
        format_args!(
            "name=bf,ver={BLOOM_MODULE_VERSION},api=1,filters=0,usedby=[],using=[],options=[]"
        ),
    );
}

fn command_stats(report: &mut Report, context: &ServerContext<'_>) {
    for row in rows() {
        let calls = context.stats.calls(row.index);
        let micros = context.stats.total(|counters| &counters.commands[row.index].micros);
        let rejected = context.stats.total(|counters| &counters.commands[row.index].rejected);
        let failed = context.stats.total(|counters| &counters.commands[row.index].failed);
        if calls + rejected > 0 {
            let each = micros as f64 / calls.max(1) as f64;
            report.field(
                format_args!("cmdstat_{}", row.lowercase),
                format_args!("calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
    }
}
