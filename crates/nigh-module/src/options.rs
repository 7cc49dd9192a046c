//! The load options: `WITHOUT family [family ...]`.

use nigh_commands::{Args, Group, ModuleType, args};

pub(crate) struct Options {
    /// The families whose commands, type and ACL category are registered.
    pub(crate) families: Vec<Group>,
}

impl Options {
    pub(crate) fn parse(words: Args<'_>) -> Result<Self, String> {
        let mut families: Vec<Group> = Vec::new();
        for family in nigh_commands::commands().map(|command| command.spec.group) {
            // The hosts have PF* built in.
            if family != Group::HyperLogLog && !families.contains(&family) {
                families.push(family);
            }
        }
        let left_out = match words {
            [] => words,
            [keyword, names @ ..] if args::is(keyword, "WITHOUT") && !names.is_empty() => names,
            _ => return Err("the only load option is WITHOUT family [family ...]".into()),
        };
        // SKETCH.* stays, since the host's AOF rewrite depends on SKETCH.LOADCHUNK.
        let optional = families.iter().filter(|family| **family != Group::Sketch);
        let optional: Vec<&str> = optional.map(|family| family.name()).collect();
        for word in left_out {
            if !optional.iter().any(|name| args::is(word, name)) {
                let (word, optional) = (args::quoted(word), optional.join(", "));
                return Err(format!("cannot leave out '{word}': choose from {optional}"));
            }
            families.retain(|family| !args::is(word, family.name()));
        }
        Ok(Self { families })
    }

    pub(crate) fn has(&self, family: Group) -> bool {
        self.families.contains(&family)
    }
}

/// The family that a type is left out with.
pub(crate) fn family_of(module_type: ModuleType) -> Group {
    match module_type {
        ModuleType::Bloom => Group::Bloom,
        ModuleType::Cuckoo => Group::Cuckoo,
        ModuleType::CountMin => Group::CountMin,
        ModuleType::TopK => Group::TopK,
        ModuleType::TDigest => Group::TDigest,
        ModuleType::Native => Group::Sketch,
    }
}
