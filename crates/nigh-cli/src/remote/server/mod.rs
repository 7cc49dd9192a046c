//! One server or a whole cluster: pipelines go to the nodes that own their keys.

mod request;
mod topology;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use redis::{FromRedisValue, InfoDict, Value};

pub(super) use self::request::Request;
pub(super) use self::topology::Member;
use self::topology::UNKNOWN_HOST;
use super::endpoint::Endpoint;
use super::node::Node;
use super::slots::slot;
use super::{Cause, PerKey, Skip};
use crate::message::escaped;

/// Enough keys to hide the round trips, and few enough that the server's other clients hardly wait.
const PAGE_KEYS: &[u8] = b"2000";
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// A request may meet MOVED and then ASK. Any more means that the cluster is unsettled.
const PROMPT_ROUNDS: u32 = 3;
/// Errors that say nothing about the key, so the next would fail too.
const FATAL: [&str; 10] = [
    "BUSY ",
    "CLUSTERDOWN",
    "DENIED",
    "ERR unknown command",
    "LOADING",
    "MASTERDOWN",
    "MISCONF",
    "NOAUTH",
    "NOREPLICAS",
    "READONLY",
];

/// A request on its way to a node.
struct Delivery {
    request: usize,
    node: usize,
    asking: bool,
}

/// The connection on which a key is watched.
pub(super) struct Watch {
    node: usize,
    link: u64,
}

pub(super) struct Server {
    pub(super) endpoint: Endpoint,
    /// The first is that of the URL, or the one that stands in for it.
    nodes: Vec<Node>,
    /// The node of each slot. It is empty for a single server.
    owners: Vec<usize>,
    database: u32,
    reports_memory: Option<bool>,
}

impl Server {
    pub(super) fn connect(endpoint: Endpoint) -> Result<Self> {
        let first = Node::new(endpoint.address.clone());
        Self::starting_at(first, endpoint)
    }

    /// Reaches the URL's cluster through another of its nodes, unless a stranger has that address by now.
    pub(super) fn connect_through(member: &Member, endpoint: Endpoint) -> Result<Self> {
        let mut first = Node::new(member.address.clone());
        first.expect_id(member.id.clone());
        Self::starting_at(first, endpoint)
    }

    fn starting_at(first: Node, endpoint: Endpoint) -> Result<Self> {
        let mut server = Self {
            endpoint,
            nodes: vec![first],
            owners: Vec::new(),
            database: 0,
            reports_memory: None,
        };
        server.owners = server.slot_owners()?;
        Ok(server)
    }

    /// Such as `the source`.
    pub(super) fn role(&self) -> &'static str {
        self.endpoint.role
    }

    pub(super) fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    /// The nodes that hold keys.
    pub(super) fn primaries(&self) -> Vec<usize> {
        let holds_keys = |node: &usize| !self.is_cluster() || self.owners.contains(node);
        (0..self.nodes.len()).filter(holds_keys).collect()
    }

    /// Fails with a [`Skip`], and stays where it was, if there is no such database.
    pub(super) fn select(&mut self, database: u32) -> Result<()> {
        if let Some(refusal) = self.nodes[0].prepare(&self.endpoint, database)? {
            // Some refusals, such as that of a password, are not about the database.
            _ = self.judge::<()>(refusal)?;
            let what = if self.is_cluster() { " is a cluster, and" } else { "" };
            bail!(Skip::new(format!("{}{what} has no database {database}", self.role())));
        }
        self.database = database;
        Ok(())
    }

    /// INFO of each primary.
    pub(super) fn info(&mut self) -> Result<Vec<InfoDict>> {
        self.primaries().into_iter().map(|node| self.ask(node, &[b"INFO"])).collect()
    }

    /// Gives each page of the database's keys that match. A key may be in more than one.
    pub(super) fn scan(
        &mut self,
        pattern: &[u8],
        mut visit: impl FnMut(&mut Self, &[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        for node in self.primaries() {
            let mut cursor = b"0".to_vec();
            loop {
                let mut page: Vec<Vec<u8>>;
                (cursor, page) =
                    self.ask(node, &[b"SCAN", &cursor, b"MATCH", pattern, b"COUNT", PAGE_KEYS])?;
                page.sort_unstable();
                page.dedup();
                visit(self, &Vec::from_iter(page.iter().map(Vec::as_slice)))?;
                if cursor == b"0" {
                    break;
                }
            }
        }
        Ok(())
    }

    pub(super) fn watch(&mut self, key: &[u8]) -> Result<Watch> {
        self.call::<()>(Request::new(key, &[b"WATCH", key]))?;
        let node = self.owner(key);
        Ok(Watch { node, link: self.nodes[node].links_opened })
    }

    pub(super) fn unwatch(&mut self, watch: &Watch) -> Result<()> {
        self.ask(watch.node, &[b"UNWATCH"])
    }

    /// Runs a transaction unless the watched key has changed, and tells whether it ran.
    ///
    /// It follows no redirection and takes no new connection, since either would lose the watch.
    pub(super) fn commit(&mut self, watch: &Watch, transaction: Request<'_>) -> Result<bool> {
        let node = &mut self.nodes[watch.node];
        node.prepare(&self.endpoint, self.database)?;
        if node.links_opened != watch.link {
            return Ok(false);
        }
        let delivery = Delivery { request: 0, node: watch.node, asking: false };
        let reply = self.deliver(&[transaction], &[delivery])?.remove(0);
        Ok(self.judge::<Value>(reply)?? != Value::Nil)
    }

    /// Runs a command without a key on one node. An error reply is a [`Skip`].
    pub(super) fn ask<T: FromRedisValue>(&mut self, node: usize, words: &[&[u8]]) -> Result<T> {
        let reply = self.exchange(node, words)?;
        Ok(self.judge(reply)??)
    }

    /// The same, for a command that the server may lack or forbid.
    pub(super) fn try_ask<T: FromRedisValue>(
        &mut self,
        node: usize,
        words: &[&[u8]],
    ) -> Result<Option<T>> {
        match self.exchange(node, words)? {
            Value::ServerError(error) if matches!(error.code(), "ERR" | "NOPERM") => Ok(None),
            reply => Ok(Some(self.judge(reply)??)),
        }
    }

    /// Calls a command without the arguments that it needs, and reads which error that gives.
    pub(super) fn has_command(&mut self, name: &str) -> Result<bool> {
        let Value::ServerError(error) = self.exchange(0, &[name.as_bytes()])? else {
            return Ok(true);
        };
        Ok(!error.details().is_some_and(|text| text.starts_with("unknown command")))
    }

    /// Whether MEMORY USAGE works, which hosted servers may block.
    pub(super) fn reports_memory(&mut self) -> Result<bool> {
        if let Some(known) = self.reports_memory {
            return Ok(known);
        }
        let is_blocked = matches!(
            self.exchange(0, &[b"MEMORY", b"USAGE", b"nigh:probe"])?,
            Value::ServerError(error) if error.code() == "ERR"
                || error.details().is_some_and(|text| text.ends_with(" command"))
        );
        Ok(*self.reports_memory.insert(!is_blocked))
    }

    fn exchange(&mut self, node: usize, words: &[&[u8]]) -> Result<Value> {
        let deliveries = [Delivery { request: 0, node, asking: false }];
        Ok(self.deliver(&[Request::new(b"", words)], &deliveries)?.remove(0))
    }

    /// An error reply is a [`Skip`].
    pub(super) fn call<T: FromRedisValue>(&mut self, request: Request<'_>) -> Result<T> {
        Ok(self.pipeline(&[request])?.remove(0)?)
    }

    /// Runs the requests in one round trip, and further ones for those whose slots have moved.
    pub(super) fn pipeline<T: FromRedisValue>(
        &mut self,
        requests: &[Request<'_>],
    ) -> Result<Vec<PerKey<T>>> {
        let mut replies = vec![Value::Nil; requests.len()];
        let route = |(index, request)| self.routed(index, request);
        let mut pending: Vec<_> = requests.iter().enumerate().map(route).collect();
        let (start, mut rounds) = (Instant::now(), 0);
        while !pending.is_empty() {
            if rounds >= PROMPT_ROUNDS {
                if start.elapsed() > self.endpoint.timeout {
                    break;
                }
                thread::sleep(RETRY_PAUSE);
            }
            let answers = self.deliver(requests, &pending)?;
            if answers.iter().any(|reply| matches!(redirection(reply), Some((UNKNOWN_HOST, _)))) {
                self.owners = self.slot_owners()?;
            }
            for (sent, reply) in std::mem::take(&mut pending).into_iter().zip(answers) {
                pending.extend(self.redirected(&sent, &requests[sent.request], &reply));
                replies[sent.request] = reply;
            }
            rounds += 1;
        }
        replies.into_iter().map(|reply| self.judge(reply)).collect()
    }

    fn owner(&self, key: &[u8]) -> usize {
        if self.is_cluster() { self.owners[slot(key)] } else { 0 }
    }

    fn routed(&self, index: usize, request: &Request<'_>) -> Delivery {
        Delivery { request: index, node: self.owner(request.key), asking: false }
    }

    /// Where to send a request again, if its reply asks for that.
    fn redirected(
        &mut self,
        sent: &Delivery,
        request: &Request<'_>,
        reply: &Value,
    ) -> Option<Delivery> {
        let Value::ServerError(error) = reply else { return None };
        let asking = match error.code() {
            "TRYAGAIN" | "CLUSTERDOWN" => return Some(self.routed(sent.request, request)),
            "MOVED" => false,
            "ASK" => true,
            _ => return None,
        };
        let node = match redirection(reply)? {
            // The slots have been asked for again, and will show the node once it has this one.
            (UNKNOWN_HOST, _) => return Some(self.routed(sent.request, request)),
            (host, port) => self.node_at(self.address_of(host, port, sent.node)),
        };
        if let Some(owner) = self.owners.get_mut(slot(request.key)).filter(|_| !asking) {
            *owner = node;
        }
        Some(Delivery { request: sent.request, node, asking })
    }

    /// Sends to every node before it reads from any, so that they work at the same time.
    fn deliver(&mut self, requests: &[Request<'_>], deliveries: &[Delivery]) -> Result<Vec<Value>> {
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let mut parts = Vec::new();
            for delivery in deliveries.iter().filter(|delivery| delivery.node == index) {
                parts.extend(delivery.asking.then_some(&b"*1\r\n$6\r\nASKING\r\n"[..]));
                parts.push(&requests[delivery.request].packed);
            }
            if parts.is_empty() {
                continue;
            }
            let refusal = node.prepare(&self.endpoint, self.database)?;
            ensure!(refusal.is_none(), "{} has no database {}", node.address, self.database);
            match parts[..] {
                [only] => node.send(&self.endpoint, only)?,
                _ => node.send(&self.endpoint, &parts.concat())?,
            }
        }
        let receive = |delivery: &Delivery| {
            let mut answer = Value::Nil;
            for _ in 0..requests[delivery.request].commands + usize::from(delivery.asking) {
                let reply = self.nodes[delivery.node].receive(&self.endpoint)?;
                if !matches!(answer, Value::ServerError(_)) {
                    answer = reply;
                }
            }
            Ok(answer)
        };
        deliveries.iter().map(receive).collect()
    }

    fn judge<T: FromRedisValue>(&self, reply: Value) -> Result<PerKey<T>> {
        // A transaction's errors are inside its array.
        let parts = reply.as_sequence().unwrap_or(std::slice::from_ref(&reply));
        let Some(Value::ServerError(error)) =
            parts.iter().find(|part| matches!(part, Value::ServerError(_)))
        else {
            return convert(reply).map(Ok);
        };
        let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
        let (role, variable) = (self.role(), self.endpoint.password_variable);
        ensure!(error.code() != "NOAUTH", "{role} needs a password: set {variable}");
        let mut message = format!("{role} replied: {}", escaped(text.trim_end().as_bytes()));
        if error.code() == "NOREPLICAS" {
            message += " If an earlier move has fenced it off, set its min-replicas-to-write back.";
        }
        let is_forbidden = error.code() == "NOPERM" && text.ends_with(" command");
        ensure!(!is_forbidden && !FATAL.iter().any(|start| text.starts_with(start)), message);
        let cause = match error.code() {
            "OOM" => Cause::OutOfMemory,
            "BUSYKEY" => Cause::OtherValue,
            "WRONGTYPE" => Cause::WrongType,
            _ => Cause::Unclassified,
        };
        Ok(Err(Skip { reason: message, cause }))
    }
}

/// The host and port of a MOVED or an ASK.
fn redirection(reply: &Value) -> Option<(&str, u16)> {
    let Value::ServerError(error) = reply else { return None };
    let details = error.details().filter(|_| matches!(error.code(), "MOVED" | "ASK"))?;
    let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
    Some((host, port.parse().ok()?))
}

fn convert<T: FromRedisValue>(reply: Value) -> Result<T> {
    // The library's message would quote the whole reply, which may be someone's data.
    redis::from_redis_value(reply).ok().context("a reply does not have the usual form")
}
