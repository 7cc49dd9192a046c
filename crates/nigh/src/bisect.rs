/// The least number above `fails`, and at most `suffices`, that passes a `test` which is false up to
/// some point and true from there. The two ends are taken on trust.
pub(crate) fn least_passing(mut fails: u64, mut suffices: u64, test: impl Fn(u64) -> bool) -> u64 {
    while suffices - fails > 1 {
        let middle = fails.midpoint(suffices);
        *(if test(middle) { &mut suffices } else { &mut fails }) = middle;
    }
    suffices
}
