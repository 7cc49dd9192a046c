//! `nigh export`.

mod answers;
mod members;
mod metric;
mod scrape;

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use nigh_server::{MetricsSource, serve_metrics};

use self::members::Members;
use self::metric::Metric;
use self::scrape::Scrape;
use super::flags::ConnectionFlags;
use crate::message::note;
use crate::number::quantile;

/// Serve the answers of a server's sketches to Prometheus
///
/// A t-digest gives its quantiles, a distinct counter its estimate, a Count-Min its total, a Top-K its
/// list, and a filter or a rate limiter its fill. The server is nigh serve, or Valkey or Redis with the
/// nigh module, and may be any node of a cluster. If it cannot be read, /metrics has the status 503.
#[derive(clap::Args)]
#[command(after_help = "NIGH_PASSWORD keeps the password off the command line.

Examples:
  nigh export redis://localhost --metric 'latency=lat:{endpoint}'
  nigh export redis://cache:6380/2 --metric 'visitors=uv:{site}:{page}' --metric trending=pages")]
// A failure should be told before Prometheus gives up, which by default is after ten seconds.
#[command(mut_arg("timeout", |timeout| timeout.default_value("5")))]
pub(crate) struct Export {
    /// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS
    url: String,
    /// A metric and its keys, in which each {name} matches any text and becomes a label; repeat it for
    /// more metrics
    #[arg(long = "metric", value_name = "NAME=PATTERN", required = true, value_parser = Metric::parse)]
    metrics: Vec<Metric>,
    /// Where to serve /metrics, which has no password or TLS
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9122")]
    listen: String,
    /// The quantiles of a t-digest, as 0.99, 99% or p99
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', value_parser = quantile)]
    #[arg(default_value = "0.5,0.9,0.99")]
    quantiles: Vec<f64>,
    /// The most series of one metric; nigh_export_omitted_keys counts the keys beyond them
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    max_series: NonZeroUsize,
    #[command(flatten)]
    connection: ConnectionFlags,
}

struct Exporter {
    options: Export,
    members: Members,
    /// What was wrong at the last scrape, so that a lasting fault is told once.
    complaints: Mutex<Vec<String>>,
}

impl Export {
    pub(super) fn run(self) -> Result<()> {
        let mut names = BTreeSet::new();
        for Metric { name, .. } in &self.metrics {
            ensure!(names.insert(name), "two metrics have the name {name}");
        }
        // A server that is down may yet come up, but a wrong URL will stay so.
        self.connection.endpoint(&self.url)?;
        let listener = TcpListener::bind(&self.listen)
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        note(format_args!("serving http://{}/metrics", listener.local_addr()?));
        Ok(serve_metrics(
            listener,
            Exporter { options: self, members: Members::default(), complaints: Mutex::default() },
        )?)
    }

    /// Each scrape connects anew, and so follows a restart, a failover or a new certificate.
    fn scrape(&self, members: &Members) -> Result<(String, Vec<String>)> {
        let quantiles = Vec::from_iter(self.quantiles.iter().map(|it| it.abs().to_string()));
        let scrape = Scrape {
            metrics: &self.metrics,
            quantiles: &quantiles,
            most_series: self.max_series.get(),
        };
        scrape.run(&mut members.connect(&self.connection, &self.url)?)
    }
}

impl MetricsSource for Exporter {
    fn page(&self) -> Result<String, String> {
        let (page, complaints) = match self.options.scrape(&self.members) {
            Ok((page, complaints)) => (Ok(page), complaints),
            Err(error) => (Err(format!("{error:#}")), vec![format!("a scrape failed: {error:#}")]),
        };
        let mut told = self.complaints.lock().unwrap_or_else(PoisonError::into_inner);
        complaints.iter().filter(|it| !told.contains(it)).for_each(note);
        *told = complaints;
        page
    }
}
