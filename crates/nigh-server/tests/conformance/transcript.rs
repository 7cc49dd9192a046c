//! Reads and matches transcripts, whose format `conformance/README.md` gives.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::support::Reply;

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) steps: Vec<Step>,
}

pub(crate) enum Step {
    Wait(u64),
    /// `expected` is for RESP2 and for RESP3.
    Command {
        connection: usize,
        line: usize,
        text: String,
        expected: [String; 2],
    },
}

pub(crate) fn read(path: &Path) -> Vec<Case> {
    let mut cases = Vec::<Case>::new();
    for (line, content) in (1..).zip(std::fs::read_to_string(path).unwrap().lines()) {
        let (tag, text) = content.split_once(' ').unwrap_or((content, ""));
        let steps = cases.last_mut().map(|case| &mut case.steps);
        match (tag, steps) {
            ("===", _) => cases.push(Case { name: text.into(), steps: Vec::new() }),
            ("wait", Some(steps)) => steps.push(Step::Wait(text.parse().unwrap())),
            (">" | "b>", Some(steps)) => {
                let connection = usize::from(tag == "b>");
                steps.push(Step::Command {
                    connection,
                    line,
                    text: text.into(),
                    expected: Default::default(),
                });
            }
            ("<" | "3<", Some(steps)) => match steps.last_mut() {
                Some(Step::Command { expected, .. }) => {
                    expected[usize::from(tag == "3<")..].fill(text.into())
                }
                _ => panic!("{}:{line}: a reply without a command", path.display()),
            },
            _ => {
                assert!(content.is_empty() || content.starts_with('#'), "{}:{line}", path.display())
            }
        }
    }
    cases
}

pub(crate) fn arguments(command: &str, last_bulk: &[u8]) -> Vec<Vec<u8>> {
    let (mut args, mut rest) = (Vec::new(), command.trim());
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix('"') {
            let mut escaped = false;
            let end = quoted.find(|c| {
                let closes = c == '"' && !escaped;
                escaped = c == '\\' && !escaped;
                closes
            });
            let (word, after) = quoted.split_at(end.expect("a closing quote"));
            args.push(unescape(word));
            rest = after[1..].trim_start();
            continue;
        }
        let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
        match word {
            "{last}" => args.push(last_bulk.to_vec()),
            _ if first_range(word).is_some() => expand(word, &mut args),
            _ => args.push(word.into()),
        }
        rest = after.trim_start();
    }
    args
}

/// What stands before the range, its ends, and what stands after it.
fn first_range(word: &str) -> Option<(&str, i64, i64, &str)> {
    word.match_indices('{').find_map(|(start, _)| {
        let (range, after) = word[start + 1..].split_once('}')?;
        let (first, last) = range.split_once("..")?;
        Some((&word[..start], first.parse().ok()?, last.parse().ok()?, after))
    })
}

fn expand(word: &str, args: &mut Vec<Vec<u8>>) {
    let Some((before, first, last, after)) = first_range(word) else {
        return args.extend(word.split(',').map(Vec::from));
    };
    for distance in 0..=(last - first).abs() {
        expand(&format!("{before}{}{after}", first + distance * (last - first).signum()), args);
    }
}

fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, len) = match escape.as_bytes()[0] {
            b'x' => (u8::from_str_radix(&escape[1..3], 16).unwrap(), 3),
            letter => (
                b"rntab"
                    .iter()
                    .position(|named| *named == letter)
                    .map_or(letter, |at| b"\r\n\t\x07\x08"[at]),
                1,
            ),
        };
        bytes.push(byte);
        rest = &escape[len..];
    }
    [&bytes, rest.as_bytes()].concat()
}

pub(crate) fn raw(reply: &Reply, unordered: bool) -> Vec<u8> {
    let mut items: Vec<_> = reply.items.iter().map(|item| raw(item, unordered)).collect();
    if unordered && !reply.items.iter().any(|item| item.head.starts_with(['*', '~', '%'])) {
        items.sort();
    }
    let bulk = reply.bulk.as_ref().map_or(Vec::new(), |bulk| [bulk, &b"\r\n"[..]].concat());
    [reply.head.as_bytes(), b"\r\n", &bulk, &items.concat()].concat()
}

pub(crate) fn last_bulk(reply: &Reply) -> Option<&[u8]> {
    reply.bulk.as_deref().or_else(|| reply.items.iter().rev().find_map(last_bulk))
}

pub(crate) fn matches(reply: &Reply, expected: &str) -> bool {
    match expected.split_once(' ') {
        Some(("sha256", hash)) => format!("{:x}", Sha256::digest(raw(reply, false))) == hash,
        Some(("unordered", bytes)) => raw(reply, true) == unescape(bytes),
        Some(("like", pattern)) => fits(pattern, &raw(reply, false)).is_some(),
        _ => raw(reply, false) == unescape(expected),
    }
}

fn fits(pattern: &str, mut bytes: &[u8]) -> Option<()> {
    let mut parts = pattern.split('{');
    bytes = bytes.strip_prefix(&unescape(parts.next()?)[..])?;
    for part in parts {
        let (hole, literal) = part.split_once('}').expect("a closed hole");
        let value = Reply::read(&mut bytes)?;
        let fits = match hole {
            "any" => true,
            "bulk" => value.bulk.is_some(),
            "error" => value.is_error(),
            _ => {
                let (low, high) = hole.strip_prefix("int ")?.split_once("..")?;
                (low.parse::<i64>().ok()?..=high.parse().ok()?)
                    .contains(&value.head.strip_prefix(':')?.parse().ok()?)
            }
        };
        bytes = bytes.strip_prefix(&unescape(literal)[..]).filter(|_| fits)?;
    }
    bytes.is_empty().then_some(())
}
