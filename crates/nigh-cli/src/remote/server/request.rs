//! Packs the commands for one key.

/// Commands that go to the node of one key. The answer is their first error, or the last reply.
///
/// Only the first may name a key, unless it is MULTI: ASKING lasts for one command or transaction.
pub(in crate::remote) struct Request<'a> {
    pub(super) key: &'a [u8],
    pub(super) packed: Vec<u8>,
    pub(super) commands: usize,
}

impl<'a> Request<'a> {
    pub(in crate::remote) fn new(key: &'a [u8], words: &[&[u8]]) -> Self {
        Self { key, packed: Vec::new(), commands: 0 }.then(words)
    }

    pub(in crate::remote) fn then(mut self, words: &[&[u8]]) -> Self {
        let len = words.iter().map(|word| word.len()).sum();
        let mut command = redis::Cmd::with_capacity(words.len(), len);
        words.iter().for_each(|word| _ = command.arg(*word));
        command.write_packed_command(&mut self.packed);
        self.commands += 1;
        self
    }
}
