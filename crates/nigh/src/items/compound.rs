//! One item from several cells.

/// Appends the item of several cells to `item`. They are joined by tabs, and a tab or backslash within
/// one is written `\t` or `\\`. A single cell is its own item.
///
/// ```
/// let mut item = Vec::new();
/// nigh::items::join(&["ann", "a\tb"], &mut item);
/// assert_eq!(item, b"ann\ta\\tb");
/// assert_eq!(nigh::items::split(&item), [&b"ann"[..], b"a\tb"]);
/// ```
pub fn join(cells: &[impl AsRef<[u8]>], item: &mut Vec<u8>) {
    if let [cell] = cells {
        return item.extend_from_slice(cell.as_ref());
    }
    for (place, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
        item.extend((place > 0).then_some(b'\t'));
        if !cell.iter().fold(false, |found, byte| found | matches!(byte, b'\t' | b'\\')) {
            item.extend_from_slice(cell);
            continue;
        }
        for byte in cell {
            match byte {
                b'\t' => item.extend(br"\t"),
                b'\\' => item.extend(br"\\"),
                _ => item.push(*byte),
            }
        }
    }
}

/// The two or more cells that [`join`] made an item of.
pub fn split(item: &[u8]) -> Vec<Vec<u8>> {
    let unescaped = |written: &[u8]| {
        let mut bytes = written.iter().copied();
        let next = || match bytes.next()? {
            b'\\' => bytes.next().map(|byte| if byte == b't' { b'\t' } else { byte }),
            byte => Some(byte),
        };
        std::iter::from_fn(next).collect()
    };
    item.split(|byte| *byte == b'\t').map(unescaped).collect()
}
