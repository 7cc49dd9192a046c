//! Cluster hash slots, and the name under which a key is loaded before it is complete.

pub(super) const SLOTS: usize = 1 << 14;
const PARTIAL: &[u8] = b":nigh-partial:";

/// CRC-16/XMODEM, continued from `crc`.
fn crc16(crc: u16, bytes: &[u8]) -> u16 {
    let shift = |crc: u16, _| if crc & 0x8000 == 0 { crc << 1 } else { crc << 1 ^ 0x1021 };
    bytes.iter().fold(crc, |crc, &byte| (0..8).fold(crc ^ u16::from(byte) << 8, shift))
}

/// What lies between the first `{` and the next `}`, unless that is nothing.
fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
    Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
}

pub(super) fn slot(key: &[u8]) -> usize {
    usize::from(crc16(0, hash_tag(key).unwrap_or(key))) % SLOTS
}

/// The key, `:nigh-partial:`, and the first number that puts the name in the key's slot.
///
/// Braces round the key would not do: `a}b` and `{}a` cannot be hash tags. Starting with the key
/// also keeps the name within an ACL's key prefix. The name is the same in every run, so a run
/// replaces what an interrupted one left.
pub(super) fn partial_name(key: &[u8]) -> Vec<u8> {
    let stem = [key, PARTIAL].concat();
    let (stem_crc, wanted, is_tagged) = (crc16(0, &stem), slot(key), hash_tag(key).is_some());
    let fits = |number: &String| {
        is_tagged || usize::from(crc16(stem_crc, number.as_bytes())) % SLOTS == wanted
    };
    let number = (0u32..).map(|number| number.to_string()).find(fits);
    [&stem, number.expect("six digits reach every slot").as_bytes()].concat()
}

/// A name beside the key, for a value that lasts only as long as one transaction.
pub(super) fn transient_name(key: &[u8], is_cluster: bool) -> Vec<u8> {
    // The search for a slot takes far longer than the transaction.
    if is_cluster { partial_name(key) } else { [key, PARTIAL, b"0"].concat() }
}

pub(super) fn is_partial_name(name: &[u8]) -> bool {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name[..name.len() - digits].strip_suffix(PARTIAL).is_some_and(|key| partial_name(key) == name)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn slots_are_those_of_cluster_keyslot() {
        assert_eq!(crc16(0, b"123456789"), 0x31C3);
        assert_eq!([slot(b"foo"), slot(b"a{foo}b{c}"), slot(b"")], [12182, 12182, 0]);
        assert_eq!(slot(b"{{foo}}"), slot(b"{foo"));
        assert_ne!(slot(b"{}{foo}"), slot(b"foo"));
    }

    #[test]
    fn a_partial_name_is_in_the_slot_of_its_key() {
        for key in ["", "a", "{a}b", "{}a", "{}{a}", "a}b", "a{b", "}{", "{", "{{a}}", "a\0b"] {
            let name = partial_name(key.as_bytes());
            assert_eq!(slot(&name), slot(key.as_bytes()), "{key}");
            assert!(is_partial_name(&name) && !is_partial_name(key.as_bytes()), "{key}");
        }
        assert!(!is_partial_name(b"{a}:nigh-partial:7"));
    }

    /// A CRC is linear, so what holds after one stem holds after all.
    #[test]
    fn six_digits_reach_every_slot() {
        let reached = (100_000..1_000_000).map(|number: u32| slot(number.to_string().as_bytes()));
        assert_eq!(reached.collect::<HashSet<_>>().len(), SLOTS);
    }
}
