//! Finds the client of an access log's line, behind any prefix.

use std::net::{IpAddr, SocketAddr};

use memchr::{memchr, memrchr};

use super::log_text::word;
use crate::records::offset_in;

/// The client and the user, and an address before them that may as well be the client.
type Head<'a> = ([&'a [u8]; 2], Option<&'a [u8]>);

/// `head` ends in the client, its identity, which is nearly always a dash, and the user, who may have
/// spaces. Anything may come before those, so the client must then be known by its form.
#[inline]
pub(super) fn client_and_user(head: &[u8]) -> Option<Head<'_>> {
    let (first, rest) = word(head);
    let (second, user) = word(rest);
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
    if !user.contains(&b' ') && first.iter().all(is_plain) && second.iter().all(is_plain) {
        return Some(([first, user], None));
    }
    let words = Vec::from_iter(head.split(|byte| *byte == b' ').filter(|word| !word.is_empty()));
    // A list of proxies, from X-Forwarded-For, starts with the client.
    let client = |at: usize| {
        let before = words[..at].iter().rev().take_while(|word| word.ends_with(b",")).count();
        let first = words[at - before].split(|byte| *byte == b',').next().unwrap_or_default();
        (at - before, without_source(first))
    };
    let last = words.len().checked_sub(3)?;
    let mut places = (0..=last).filter(|at| words[at + 1] == b"-" || *at == last);
    let is_last_of_list = |at: &usize| {
        is_address(without_source(
            words[*at].rsplit(|byte| *byte == b',').next().unwrap_or_default(),
        ))
    };
    let at = places.clone().find(is_last_of_list).or_else(|| {
        places.find(|at| match client(*at) {
            (_, b"unix:" | b"localhost") => true,
            (start, b"-") => start == 0 || *at == last,
            (start, name) => {
                name.iter().all(is_plain) && (start == 0 || name.contains(&b'.') && *at == last)
            }
        })
    })?;
    let (start, ip) = client(at);
    Some(([without_port(ip), &head[offset_in(head, words[at + 2])..]], rival(&words[..start])))
}

/// An address among the words before the client. Syslog's host is none, and comes before a tag or, in
/// RFC 5424, a dash. Nor is a virtual host, which has the port of a web server.
fn rival<'a>(prefix: &[&'a [u8]]) -> Option<&'a [u8]> {
    let ends_prefix = |word: &[u8]| {
        word.ends_with(b":") || word.ends_with(b"|") || word == b"-" && prefix[0].starts_with(b"<")
    };
    let own = prefix.iter().rev().take_while(|word| !ends_prefix(word));
    let is_host =
        |it: &[u8]| without_port(it) != it && (it.ends_with(b":80") || it.ends_with(b":443"));
    let mut parts =
        own.flat_map(|word| word.split(|byte| b",()".contains(byte))).map(without_source);
    parts.find(|it| is_address(it) && !is_host(it))
}

/// A client has another port for each connection.
fn without_port(word: &[u8]) -> &[u8] {
    let has_port = str::from_utf8(word).is_ok_and(|it| it.parse::<SocketAddr>().is_ok());
    let host = memrchr(b':', word).filter(|_| has_port).map_or(word, |at| &word[..at]);
    host.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]")).unwrap_or(host)
}

fn is_address(word: &[u8]) -> bool {
    str::from_utf8(word)
        .is_ok_and(|it| it.parse::<IpAddr>().is_ok() || it.parse::<SocketAddr>().is_ok())
}

/// Leaves out quotation marks, the end of a prefix's colour, and the `file:` of grep.
fn without_source(word: &[u8]) -> &[u8] {
    let word = word.strip_prefix(b"\x1b[0m").unwrap_or(word);
    let word = word.strip_prefix(b"\"").unwrap_or(word);
    let word = word.strip_suffix(b"\"").unwrap_or(word);
    let after_name = memchr(b':', word).map(|at| &word[at + 1..]);
    after_name.filter(|rest| !is_address(word) && is_address(rest)).unwrap_or(word)
}
