//! Turns a command's syntax line into the tree of arguments that COMMAND DOCS gives.

use std::iter::Peekable;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Argument {
    pub(crate) name: String,
    /// The keyword that comes first.
    pub(crate) token: Option<&'static str>,
    pub(crate) shape: Shape,
    pub(crate) optional: bool,
    pub(crate) multiple: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) enum Shape {
    #[default]
    Value,
    /// Only the token.
    Flag,
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

pub(crate) fn arguments(syntax: &'static str) -> Vec<Argument> {
    let pieces = syntax.split_whitespace().skip(1).flat_map(|word| word.split_inclusive('['));
    let pieces = pieces.flat_map(|piece| {
        let word = piece.trim_end_matches(']');
        [word].into_iter().chain(piece.matches(']'))
    });
    sequence(&mut pieces.peekable()).0
}

/// Reads up to a closing bracket, and tells whether an ellipsis stood before it.
fn sequence(pieces: &mut Peekable<impl Iterator<Item = &'static str>>) -> (Vec<Argument>, bool) {
    let (mut arguments, mut repeats) = (Vec::new(), false);
    while let Some(piece) = pieces.next().filter(|piece| *piece != "]") {
        let argument = match piece {
            "..." | "…" => {
                repeats = true;
                continue;
            }
            "[" => match sequence(pieces) {
                (again, true) => {
                    let repeated = arguments.split_off(arguments.len() - again.len());
                    Argument { multiple: true, ..joined(repeated) }
                }
                (inner, false) => Argument { optional: true, ..joined(inner) },
            },
            word if is_keyword(word) => match pieces.next_if(|next| !matches!(*next, "[" | "]")) {
                Some(value) => Argument { token: Some(word), ..single(value) },
                None => single(word),
            },
            word => single(word),
        };
        arguments.push(argument);
    }
    (arguments, repeats)
}

fn is_keyword(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

fn single(word: &'static str) -> Argument {
    let (token, shape) = match word {
        _ if word.contains('|') => (None, Shape::OneOf(word.split('|').map(single).collect())),
        _ if is_keyword(word) => (Some(word), Shape::Flag),
        _ => (None, Shape::Value),
    };
    Argument { name: word.to_lowercase().replace('|', "-"), token, shape, ..Argument::default() }
}

fn joined(mut parts: Vec<Argument>) -> Argument {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let name = parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join("-");
    Argument { name, shape: Shape::Block(parts), ..Argument::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show_all(arguments: &[Argument], separator: &str) -> String {
        arguments.iter().map(show).collect::<Vec<_>>().join(separator)
    }

    fn show(argument: &Argument) -> String {
        let value = match &argument.shape {
            Shape::Value => argument.name.clone(),
            Shape::Flag => String::new(),
            Shape::OneOf(choices) => show_all(choices, "|"),
            Shape::Block(parts) => show_all(parts, " "),
        };
        let more = if argument.multiple { format!("[{value} ...]") } else { String::new() };
        let text = format!("{} {value} {more}", argument.token.unwrap_or_default());
        if argument.optional { format!("[{}]", text.trim()) } else { text.trim().into() }
    }

    #[test]
    fn every_syntax_line_can_be_written_back_from_its_tree() {
        for spec in nigh_commands::commands().map(|command| command.spec) {
            // PF* are the host's.
            if spec.group != nigh_commands::Group::HyperLogLog {
                let shown = format!("{} {}", spec.name(), show_all(&arguments(spec.syntax), " "));
                assert_eq!(shown, spec.syntax.replace('…', "..."));
            }
        }
    }
}
