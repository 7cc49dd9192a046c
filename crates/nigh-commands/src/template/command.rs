//! SKETCH.TEMPLATE. It is in no family's table, since its subcommands differ in their access.

use super::creation::Draft;
use super::{SharedTemplates, Template, Templates};
use crate::{Access, Args, Context, Failure, Group, Keys, Outcome, Spec, args};

pub const SPEC: Spec = Spec {
    syntax: "SKETCH.TEMPLATE SET pattern [IDLE span] command [arg ...]|DEL pattern|LIST",
    summary: "Sets, removes or lists the [templates](templates.md), by which a write creates a \
              missing key. The command is a reserve without its key.",
    arity: -2,
    access: Access::Write,
    keys: Keys::None,
    group: Group::Sketch,
};

/// What a subcommand works on.
pub struct Target<'a> {
    pub templates: &'a SharedTemplates,
    /// Whether the host has the commands of a family.
    pub has_family: &'a dyn Fn(Group) -> bool,
}

pub struct Subcommand {
    /// Its syntax begins with its own name, and its arity counts both names.
    pub spec: Spec,
    run: fn(&Target<'_>, &mut Context<'_>, Args<'_>) -> Outcome,
}

pub const SUBCOMMANDS: &[Subcommand] = crate::rows!(Subcommand: Sketch {
    "SET pattern [IDLE span] command [arg [arg ...]]", -4, Write, None, set,
        "Makes a write to a missing key that matches the pattern create it with this reserve command, given without the key.";
    "DEL pattern", 3, Shrink, None, delete,
        "Removes the template with this pattern, and replies 1, or 0 if there is none.";
    "LIST", 2, Read, None, list,
        "Replies with the words of each template, in the order in which they are tried.";
});

/// The one that `args` name.
pub fn subcommand(args: Args<'_>) -> Outcome<&'static Subcommand> {
    let name = args.get(1).ok_or(Failure::ARITY)?;
    SUBCOMMANDS.iter().find(|each| args::is(name, each.spec.name())).ok_or_else(|| {
        let name = args::quoted(name);
        format!("ERR unknown subcommand '{name}'. SKETCH.TEMPLATE has SET, DEL, LIST.").into()
    })
}

impl Subcommand {
    /// In lower case, as hosts name a subcommand.
    pub fn full_name(&self) -> String {
        format!("{}|{}", SPEC.name(), self.spec.name()).to_lowercase()
    }

    pub fn call(&self, target: &Target<'_>, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
        let outcome = match self.spec.accepts(args.len()) {
            true => (self.run)(target, context, args),
            false => Err(Failure::ARITY),
        };
        outcome.map_err(|failure| failure.in_command(&self.full_name()))
    }
}

fn set(target: &Target<'_>, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let template = Template::parse(&args[2..])?;
    if !context.replaying {
        template.require_clear_idle()?;
        let family = template.reserve.spec.group;
        if !(target.has_family)(family) {
            let family = family.name();
            return Err(format!("ERR the module was loaded without the {family} family").into());
        }
        // The memory budget judges its size. Large arrays are zero pages, which nothing touches here.
        Draft::new(&template, context, template.pattern())?;
    }
    target.templates.update(|templates| {
        let is_new = templates.with_pattern(template.pattern()).is_none();
        if is_new && templates.all.len() >= Templates::MOST {
            return Err(format!("ERR there can be at most {} templates", Templates::MOST));
        }
        templates.insert(template);
        Ok(())
    })?;
    context.journal.verbatim();
    context.reply.ok();
    Ok(())
}

fn delete(target: &Target<'_>, context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let exists = target.templates.get().is_some_and(|all| all.with_pattern(args[2]).is_some());
    if exists {
        target.templates.update(|templates| templates.remove(args[2]));
        context.journal.verbatim();
    }
    context.reply.integer(exists.into());
    Ok(())
}

fn list(target: &Target<'_>, context: &mut Context<'_>, _: Args<'_>) -> Outcome {
    let templates = target.templates.get().unwrap_or_default();
    context.reply.array(templates.all.len());
    for template in &templates.all {
        context.reply.array(template.words().len());
        template.words().for_each(|word| context.reply.bulk(word));
    }
    Ok(())
}
