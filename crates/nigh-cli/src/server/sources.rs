//! Gathers settings from flags, then `NIGH_*` variables, then a TOML file. The flags declare them
//! all, so what the other two give is turned into flags.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::de::{DeTable, DeValue};

/// The flag that names the file.
const CONFIG: &str = "config";

struct Given<'c> {
    arg: &'c Arg,
    /// `true` or `false` for a switch.
    value: OsString,
    /// For messages.
    origin: String,
}

/// The matches of `command`, as if all the settings had been given as flags.
pub(super) fn gather(command: Command, flags: &ArgMatches) -> Result<ArgMatches> {
    let mut command = command.no_binary_name(true).disable_help_flag(true);
    command.build();
    let mut chosen = from_flags(&command, flags);
    add_lower(&command, &mut chosen, from_environment(&command)?)?;
    if let Some(file) = chosen.iter().find(|given| name(given.arg) == CONFIG) {
        let settings = from_file(&command, Path::new(&file.value))?;
        add_lower(&command, &mut chosen, settings)?;
    }
    let words = chosen.iter().filter_map(Given::as_flag);
    command.clone().try_get_matches_from(words).map_err(|error| anyhow!(in_one_line(&error)))
}

fn name(arg: &Arg) -> &str {
    arg.get_long().expect("every setting is a flag")
}

impl<'c> Given<'c> {
    /// Checks the value alone, so that an error can tell where it came from.
    fn new(command: &Command, arg: &'c Arg, value: &OsStr, origin: String) -> Result<Self> {
        ensure!(!value.is_empty(), "{origin} is set but empty");
        let value = match value.to_ascii_lowercase().to_str() {
            _ if arg.get_action().takes_values() => value.to_owned(),
            Some("true" | "yes" | "1") => "true".into(),
            Some("false" | "no" | "0") => "false".into(),
            _ => bail!("{origin} must be true or false"),
        };
        let given = Self { arg, value, origin };
        match command.clone().try_get_matches_from(given.as_flag()) {
            Ok(_) => Ok(given),
            Err(error) => bail!("{}: {}", given.origin, in_one_line(&error)),
        }
    }

    /// `None` for a switch that is off.
    fn as_flag(&self) -> Option<OsString> {
        let mut flag = OsString::from(format!("--{}", name(self.arg)));
        if !self.arg.get_action().takes_values() {
            return (self.value == "true").then_some(flag);
        }
        flag.extend([OsStr::new("="), &self.value]);
        Some(flag)
    }

    fn conflicts_with(&self, other: &Self, command: &Command) -> bool {
        let excludes = |a: &Self, b: &Self| command.get_arg_conflicts_with(a.arg).contains(&b.arg);
        self.as_flag().and(other.as_flag()).is_some()
            && (excludes(self, other) || excludes(other, self))
    }
}

/// Adds the settings that no higher source has given or ruled out, as `--in-memory` does `dir`.
fn add_lower<'c>(
    command: &Command,
    chosen: &mut Vec<Given<'c>>,
    mut lower: Vec<Given<'c>>,
) -> Result<()> {
    lower.retain(|given| {
        !chosen
            .iter()
            .any(|higher| higher.arg == given.arg || higher.conflicts_with(given, command))
    });
    for given in &lower {
        if let Some(other) = lower.iter().find(|other| given.conflicts_with(other, command)) {
            bail!("{} cannot be used with {}", given.origin, other.origin);
        }
    }
    chosen.append(&mut lower);
    Ok(())
}

fn from_flags<'c>(command: &'c Command, flags: &ArgMatches) -> Vec<Given<'c>> {
    let given = |arg: &'c Arg| {
        let id = arg.get_id().as_str();
        (flags.value_source(id)? == ValueSource::CommandLine).then_some(())?;
        let value = flags.get_raw(id)?.next()?.to_owned();
        Some(Given { arg, value, origin: format!("--{}", name(arg)) })
    };
    command.get_arguments().filter_map(given).collect()
}

fn from_environment(command: &Command) -> Result<Vec<Given<'_>>> {
    let given = |arg| {
        let variable = format!("NIGH_{}", name(arg).to_uppercase().replace('-', "_"));
        let value = std::env::var_os(&variable)?;
        // Kubernetes and Docker's links set NIGH_PORT=tcp://… for a service that is called nigh.
        let is_link =
            variable.ends_with("_PORT") && value.as_encoded_bytes().starts_with(b"tcp://");
        (!is_link).then(|| Given::new(command, arg, &value, variable))
    };
    command.get_arguments().filter_map(given).collect()
}

fn from_file<'c>(command: &'c Command, path: &Path) -> Result<Vec<Given<'c>>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("--config {}", path.display()))?;
    let place = |offset: usize| {
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        format!("{} line {line}", path.display())
    };
    // The parser's full report quotes the line, which may hold a password.
    let table = DeTable::parse(&text).map_err(|error| {
        anyhow!("{}: {}", place(error.span().unwrap_or_default().start), error.message())
    })?;
    let mut settings = Vec::new();
    for (key, value) in table.get_ref() {
        let (place, key) = (place(key.span().start), key.get_ref());
        let find =
            |key: &str| command.get_arguments().find(|arg| name(arg) == key && key != CONFIG);
        let Some(arg) = find(key) else {
            let advice = match find(&key.to_lowercase().replace('_', "-")) {
                Some(arg) => format!("write {}", name(arg)),
                None if key.contains("pass") => "use password-file or NIGH_PASSWORD".into(),
                None => "`nigh serve --help` lists them".into(),
            };
            bail!("{place}: unknown setting {}: {advice}", crate::message::quoted(key.as_bytes()));
        };
        let origin = format!("{place}: {key}");
        let value = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            _ => bail!("{origin} must be one string, number or boolean"),
        };
        settings.push(Given::new(command, arg, value.as_ref(), origin)?);
    }
    Ok(settings)
}

/// Without the usage and the advice to read the help.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    Vec::from_iter(lines.map(str::trim)).join(" ")
}
