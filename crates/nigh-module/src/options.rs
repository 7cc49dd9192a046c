//! The load options: `[setting value ...] [WITHOUT family ...]`.

use nigh_commands::{Args, Group, ModuleType, Settings, args, settings};

/// RedisBloom's load arguments, and the settings that they stand for.
const OLDER_NAMES: [(&str, &str); 3] = [
    ("ERROR_RATE", "bf-error-rate"),
    ("INITIAL_SIZE", "bf-initial-size"),
    ("CF_MAX_EXPANSIONS", "cf-max-expansions"),
];

pub(crate) struct Options {
    /// The families whose commands, type and ACL category are registered.
    pub(crate) families: Vec<Group>,
    /// As in RedisBloom, the host's configuration overrides them.
    pub(crate) defaults: Settings,
}

impl Options {
    pub(crate) fn parse(mut words: Args<'_>) -> Result<Self, String> {
        let mut families: Vec<Group> = Vec::new();
        for family in nigh_commands::commands().map(|command| command.spec.group) {
            // The hosts have PF* built in.
            if family != Group::HyperLogLog && !families.contains(&family) {
                families.push(family);
            }
        }
        let mut defaults = Settings::DEFAULT;
        while let [name, value, rest @ ..] = words
            && !args::is(name, "WITHOUT")
        {
            let older = OLDER_NAMES.iter().find(|(older, _)| args::is(name, older));
            let setting = settings::find(older.map_or(name, |(_, name)| name.as_bytes()));
            let setting =
                setting.ok_or_else(|| format!("unknown load option '{}'", args::quoted(name)))?;
            (setting.set)(&mut defaults, value)?;
            words = rest;
        }
        let left_out = match words {
            [] => words,
            [keyword, names @ ..] if args::is(keyword, "WITHOUT") && !names.is_empty() => names,
            _ => return Err("the load options are [setting value ...] [WITHOUT family ...]".into()),
        };
        // An AOF rewrite depends on SKETCH.LOADCHUNK, and the journal on WINDOW.ADVANCE.
        let optional =
            families.iter().filter(|family| !matches!(family, Group::Sketch | Group::Window));
        let optional: Vec<&str> = optional.map(|family| family.name()).collect();
        for word in left_out {
            if !optional.iter().any(|name| args::is(word, name)) {
                let (word, optional) = (args::quoted(word), optional.join(", "));
                return Err(format!("cannot leave out '{word}': choose from {optional}"));
            }
            families.retain(|family| !args::is(word, family.name()));
        }
        Ok(Self { families, defaults })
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
