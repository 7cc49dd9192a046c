//! What a server can hold and be sent.

use std::collections::HashMap;

use anyhow::Result;
use nigh_commands::ModuleType;
use redis::Value;

use super::server::Server;

/// Redis's, Valkey's and our default, for a server that does not tell.
const USUAL_ARGUMENT_LIMIT: usize = 512 << 20;
/// Room in a request buffer for a command's other words.
const COMMAND_ROOM: usize = 4 << 10;

/// Whose code serves a type of key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    Nigh,
    RedisBloom,
}

pub(super) struct Abilities {
    providers: Vec<(ModuleType, Provider)>,
    /// A server drops the connection that sends a longer argument.
    pub(super) argument_limit: usize,
}

impl Abilities {
    /// The nodes of a cluster are taken to be alike.
    pub(super) fn of(server: &mut Server) -> Result<Self> {
        let mut providers = Vec::new();
        // Our module can leave some families to another, so each type has its own provider.
        for module_type in ModuleType::ALL {
            providers
                .extend(provider(server, module_type)?.map(|provider| (module_type, provider)));
        }
        let argument = setting(server, "proto-max-bulk-len")?.unwrap_or(USUAL_ARGUMENT_LIMIT);
        let request = setting(server, "client-query-buffer-limit")?.unwrap_or(usize::MAX);
        let argument_limit = argument.min(request.saturating_sub(COMMAND_ROOM)).max(1);
        Ok(Self { providers, argument_limit })
    }

    pub(super) fn provider(&self, module_type: ModuleType) -> Option<Provider> {
        self.providers.iter().find(|(held, _)| *held == module_type).map(|(_, provider)| *provider)
    }
}

fn provider(server: &mut Server, module_type: ModuleType) -> Result<Option<Provider>> {
    let words: [&[u8]; 3] = [b"COMMAND", b"DOCS", telltale(module_type).as_bytes()];
    let Some(docs) = server.try_ask::<HashMap<String, HashMap<String, Value>>>(0, &words)? else {
        // Hosted servers may block COMMAND. One that has our native type then counts as ours.
        let is_ours = server.has_command(telltale(ModuleType::Native))?;
        let provider = if is_ours { Provider::Nigh } else { Provider::RedisBloom };
        return Ok(server.has_command(telltale(module_type))?.then_some(provider));
    };
    Ok(docs.values().next().map(|docs| match docs.get("module") {
        Some(Value::BulkString(name)) if name == b"bf" => Provider::RedisBloom,
        _ => Provider::Nigh,
    }))
}

/// A command that only a holder of the type has. Valkey's own Bloom module has BF.ADD, but a type
/// of its own and no BF.SCANDUMP.
fn telltale(module_type: ModuleType) -> &'static str {
    match module_type {
        ModuleType::Bloom => "bf.scandump",
        ModuleType::Cuckoo => "cf.scandump",
        ModuleType::CountMin => "cms.info",
        ModuleType::TopK => "topk.info",
        ModuleType::TDigest => "tdigest.info",
        ModuleType::Native => "sketch.scandump",
    }
}

/// Hosted servers often refuse CONFIG, or have no such command.
fn setting(server: &mut Server, name: &str) -> Result<Option<usize>> {
    let reply =
        server.try_ask::<HashMap<String, String>>(0, &[b"CONFIG", b"GET", name.as_bytes()])?;
    Ok(reply.and_then(|found| found.get(name)?.parse().ok()))
}
