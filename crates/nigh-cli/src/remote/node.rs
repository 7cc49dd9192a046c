//! The connection to one process.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use redis::{Connection, ConnectionLike, RedisError, Value};

use super::endpoint::{Address, Endpoint};

/// The shortest time after which a server can be set to drop a silent client.
const IDLE: Duration = Duration::from_secs(1);

pub(super) struct Node {
    pub(super) address: Address,
    /// It is opened on first use, since one key needs only one node of a cluster.
    link: Option<Link>,
    pub(super) links_opened: u64,
}

struct Link {
    connection: Connection,
    database: u32,
    last_used: Instant,
}

impl Node {
    pub(super) fn new(address: Address) -> Self {
        Self { address, link: None, links_opened: 0 }
    }

    /// Makes it ready to send. Gives the server's error if it has no such database.
    pub(super) fn prepare(&mut self, endpoint: &Endpoint, database: u32) -> Result<Option<Value>> {
        // One side can wait long for the other, as when few keys match a pattern.
        self.link.take_if(|link| {
            link.last_used.elapsed() >= IDLE && !link.connection.check_connection()
        });
        let link = match &mut self.link {
            Some(link) => link,
            vacant => {
                let connection = endpoint.connect(&self.address)?;
                self.links_opened += 1;
                vacant.insert(Link { connection, database: 0, last_used: Instant::now() })
            }
        };
        link.last_used = Instant::now();
        if link.database != database {
            self.send(endpoint, &redis::cmd("SELECT").arg(database).get_packed_command())?;
            if let refusal @ Value::ServerError(_) = self.receive(endpoint)? {
                return Ok(Some(refusal));
            }
            self.link().database = database;
        }
        Ok(None)
    }

    pub(super) fn send(&mut self, endpoint: &Endpoint, packed: &[u8]) -> Result<()> {
        let sent = self.link().connection.send_packed_command(packed);
        sent.map_err(|error| self.lost(endpoint, &error))
    }

    pub(super) fn receive(&mut self, endpoint: &Endpoint) -> Result<Value> {
        let reply = self.link().connection.recv_response();
        reply.map_err(|error| self.lost(endpoint, &error))
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("the node is prepared")
    }

    fn lost(&self, endpoint: &Endpoint, error: &RedisError) -> anyhow::Error {
        let (role, address) = (endpoint.role, &self.address);
        if error.is_timeout() {
            let seconds = endpoint.timeout.as_secs();
            anyhow!("{role} at {address} did not reply within {seconds} s: see --timeout")
        } else {
            anyhow!("lost the connection to {role} at {address}: {error}")
        }
    }
}
