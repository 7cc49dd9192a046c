//! Reads a server's templates.

use std::collections::BTreeSet;

use anyhow::Result;
use nigh_commands::ModuleType;
use nigh_commands::template::{SPEC, Template};

use super::abilities::Abilities;
use super::server::Server;
use super::{PerKey, Skip, per_key};

/// Each primary, and its templates.
pub(super) type Listing = Vec<(usize, Vec<Template>)>;

/// `None` for a server that cannot have any.
pub(super) fn list(server: &mut Server, abilities: &Abilities) -> Result<Option<PerKey<Listing>>> {
    if abilities.provider(ModuleType::Native).is_none() || !server.has_command(SPEC.name())? {
        return Ok(None);
    }
    let primaries = server.primaries();
    let of_node = |node| {
        let listed: Vec<Vec<Vec<u8>>> = server.ask(node, &[SPEC.name().as_bytes(), b"LIST"])?;
        let parse = |words: &Vec<Vec<u8>>| {
            Template::parse(&Vec::from_iter(words.iter().map(Vec::as_slice))).map_err(|failure| {
                let (role, reason) = (server.role(), failure.text());
                Skip::new(format!("{role} has a template of a newer release: {reason}"))
            })
        };
        Ok((node, listed.iter().map(parse).collect::<PerKey<_>>()?))
    };
    per_key(primaries.into_iter().map(of_node).collect()).map(Some)
}

/// The patterns whose template is not the same on every primary. A key's shape then depends on its slot.
pub(super) fn uneven(server: &mut Server) -> Result<BTreeSet<Vec<u8>>> {
    if !server.is_cluster() {
        return Ok(BTreeSet::new());
    }
    let abilities = Abilities::of(server)?;
    let listing = list(server, &abilities)?.and_then(PerKey::ok).unwrap_or_default();
    let is_uneven = |template: &&Template| listing.iter().any(|(_, all)| !all.contains(template));
    let uneven = listing.iter().flat_map(|(_, all)| all).filter(is_uneven);
    Ok(uneven.map(|template| template.pattern().to_vec()).collect())
}
