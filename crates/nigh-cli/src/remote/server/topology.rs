//! Which nodes a cluster has, and which slots each of them owns.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use redis::Value;

use super::{Server, convert};
use crate::remote::endpoint::Address;
use crate::remote::node::{ADDRESS_ADVICE, Node};
use crate::remote::slots::SLOTS;

/// What a cluster gives for a node that lacks the host name which it is set to announce. Unlike no
/// host at all, it does not stand for that of the node that was asked.
pub(super) const UNKNOWN_HOST: &str = "?";

/// A node of a cluster.
#[derive(PartialEq)]
pub(in crate::remote) struct Member {
    pub(in crate::remote) address: Address,
    pub(super) id: String,
}

impl Server {
    /// Asks the cluster which node has each slot now.
    pub(in crate::remote) fn slot_owners(&mut self) -> Result<Vec<usize>> {
        let Some(ranges) = self.try_ask::<Vec<Vec<Value>>>(0, &[b"CLUSTER", b"SLOTS"])? else {
            return Ok(Vec::new());
        };
        let mut owners = vec![None; SLOTS];
        for range in ranges {
            let [first, last, Value::Array(primary), ..] = &range[..] else { continue };
            let (first, last): (usize, usize) = (convert(first.clone())?, convert(last.clone())?);
            let Some(node) = self.announced(primary)? else { continue };
            owners.get_mut(first..=last).unwrap_or_default().fill(Some(node));
        }
        let owners = owners.into_iter().collect::<Option<_>>();
        owners.with_context(|| format!("{} is a cluster with slots that no node has", self.role()))
    }

    /// A cluster's primaries and replicas.
    pub(in crate::remote) fn members(&mut self) -> Result<Vec<Member>> {
        let ranges: Vec<Vec<Value>> = self.ask(0, &[b"CLUSTER", b"SLOTS"])?;
        let mut members = Vec::new();
        for fields in ranges.iter().flatten().filter_map(Value::as_sequence) {
            let (Some(address), Some(id)) = (self.announced_address(fields)?, fields.get(2)) else {
                continue;
            };
            let member = Member { address, id: convert(id.clone())? };
            if !members.contains(&member) {
                members.push(member);
            }
        }
        Ok(members)
    }

    /// That of a host, a port, an id and other addresses, as CLUSTER SLOTS gives them.
    fn announced_address(&self, fields: &[Value]) -> Result<Option<Address>> {
        let [host, port, rest @ ..] = fields else { return Ok(None) };
        let mut host = convert::<Option<String>>(host.clone())?.unwrap_or_default();
        if host == UNKNOWN_HOST {
            let others = rest.get(1).cloned().map(convert::<HashMap<String, String>>);
            host = others.and_then(|others| others.ok()?.remove("ip")).unwrap_or_default();
        }
        Ok(Some(self.address_of(&host, convert(port.clone())?, 0)))
    }

    /// The node of such fields.
    fn announced(&mut self, fields: &[Value]) -> Result<Option<usize>> {
        let Some(address) = self.announced_address(fields)? else { return Ok(None) };
        let node = self.node_at(address);
        if let Some(id) = fields.get(2) {
            ensure!(
                self.nodes[node].expect_id(convert(id.clone())?),
                "{} is a cluster that names {} as the address of several nodes: {ADDRESS_ADVICE}",
                self.role(),
                self.nodes[node].address
            );
        }
        Ok(Some(node))
    }

    /// A node that does not know its address gives none, and means that of the node `asked`.
    pub(super) fn address_of(&self, host: &str, port: u16, asked: usize) -> Address {
        let host = if host.is_empty() { &self.nodes[asked].address.host } else { host };
        Address { host: self.endpoint.certified_name(host).to_owned(), port }
    }

    pub(super) fn node_at(&mut self, address: Address) -> usize {
        self.nodes.iter().position(|node| node.address == address).unwrap_or_else(|| {
            self.nodes.push(Node::new(address));
            self.nodes.len() - 1
        })
    }
}
