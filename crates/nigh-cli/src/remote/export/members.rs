//! Keeps a way into a cluster whose node in the URL has failed.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::remote::flags::ConnectionFlags;
use crate::remote::server::{Member, Server};

/// Each try may take the whole timeout. The next scrape goes on with the other nodes.
const MOST_TRIES: usize = 3;

/// The cluster's other nodes as last seen, in the order in which to try them.
#[derive(Default)]
pub(super) struct Members(Mutex<Vec<Member>>);

impl Members {
    /// The URL comes first, since its name may lead to another cluster by now.
    pub(super) fn connect(&self, flags: &ConnectionFlags, url: &str) -> Result<Server> {
        let direct = Server::connect(flags.endpoint(url)?);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut through_another = || {
            (0..known.len().min(MOST_TRIES)).find_map(|_| {
                let server = Server::connect_through(&known[0], flags.endpoint(url).ok()?);
                server.inspect_err(|_| known.rotate_left(1)).ok()
            })
        };
        let mut server = direct.or_else(|error| through_another().ok_or(error))?;
        let mut members = if server.is_cluster() { server.members()? } else { Vec::new() };
        members.retain(|member| member.address != server.endpoint.address);
        members
            .sort_by_key(|member| known.iter().position(|it| it == member).unwrap_or(usize::MAX));
        *known = members;
        server.select(server.endpoint.database.unwrap_or(0))?;
        Ok(server)
    }
}
