//! Small keys of every kind, and commands that put each to use.

/// Creates a key of every kind, in both layouts.
pub const EVERY_KIND: &str = "SET text hello; SADD set a b 7; PFADD pf a b c; \
    BF.RESERVE bloom 0.1 2; BF.MADD bloom a b c; CF.RESERVE cuckoo 8; CF.INSERT cuckoo ITEMS a b b; \
    CMS.INITBYDIM cms 5 2; CMS.INCRBY cms a 5; TOPK.RESERVE top 2 4 2 0.9; TOPK.ADD top a a b c; \
    TDIGEST.CREATE digest COMPRESSION 5; TDIGEST.ADD digest 1 2 3; \
    BF.RESERVE n:bloom 0.1 2 LAYOUT NATIVE; BF.MADD n:bloom a b c; \
    BF.RESERVE n:fixed 0.1 9 NONSCALING LAYOUT NATIVE; BF.MADD n:fixed a b c; \
    CF.RESERVE n:cuckoo 8 LAYOUT NATIVE; CF.INSERT n:cuckoo ITEMS a b b; \
    CMS.INITBYDIM n:cms 5 2 LAYOUT NATIVE; CMS.INCRBY n:cms a 5; \
    TOPK.RESERVE n:top 2 LAYOUT NATIVE; TOPK.ADD n:top a a b c; \
    TDIGEST.CREATE n:digest LAYOUT NATIVE; TDIGEST.ADD n:digest 1 2 3; \
    CBF.RESERVE n:counting 0.1 9; CBF.MADD n:counting a b b; BLOOMIER.BUILD n:map 0.1 a 1 b 2; \
    DISTINCT.ADD n:distinct a b c";

/// Reads and writes each of those keys, with `@` for its name.
pub const USES: [(&str, &str); 17] = [
    ("text", "GET @"),
    ("set", "SADD @ d; SCARD @"),
    ("pf", "PFADD @ d; PFCOUNT @; PFCOUNT @ @; PFMERGE @ @; DISTINCT.INTERCARD @ @"),
    ("bloom", BLOOM_USE),
    ("cuckoo", CUCKOO_USE),
    ("cms", COUNT_MIN_USE),
    ("top", "TOPK.ADD @ a d; TOPK.INCRBY @ e 999; TOPK.COUNT @ a; TOPK.LIST @ WITHCOUNT"),
    ("digest", DIGEST_USE),
    ("n:bloom", BLOOM_USE),
    ("n:fixed", "BF.MADD @ d e; BF.MEXISTS @ a z; BF.UNIONSTORE @ @ @; BF.CARD @"),
    ("n:cuckoo", CUCKOO_USE),
    ("n:cms", COUNT_MIN_USE),
    ("n:top", "TOPK.ADD @ a d; TOPK.INCRBY @ e 999; TOPK.MERGE @ 2 @ @; TOPK.LIST @ WITHBOUNDS"),
    ("n:digest", DIGEST_USE),
    ("n:counting", "CBF.ADD @ d; CBF.DEL @ b; CBF.COUNT @ b"),
    ("n:map", "BLOOMIER.MGET @ a b z"),
    (
        "n:distinct",
        "DISTINCT.ADD @ d; DISTINCT.MERGE @ @; DISTINCT.COUNT @; DISTINCT.INTERCARD @ @",
    ),
];
const BLOOM_USE: &str =
    "BF.MADD @ d e f g h i; BF.MEXISTS @ a z; BF.CARD @; BF.SCANDUMP @ 0; BF.SCANDUMP @ 1";
const CUCKOO_USE: &str =
    "CF.INSERT @ ITEMS d e f g h i j k l; CF.DEL @ b; CF.COMPACT @; CF.COUNT @ b; CF.SCANDUMP @ 1";
const COUNT_MIN_USE: &str = "CMS.INCRBY @ a 2; CMS.MERGE @ 2 @ @; CMS.QUERY @ a; CMS.INFO @";
const DIGEST_USE: &str = "TDIGEST.ADD @ 4 4 9; TDIGEST.QUANTILE @ 0 0.5 1; TDIGEST.MERGE @ 1 @; TDIGEST.CDF @ 2; \
    TDIGEST.RANK @ 2; TDIGEST.BYREVRANK @ 1; TDIGEST.TRIMMED_MEAN @ 0.1 0.9";

/// All of [`USES`], each on its own key.
pub fn every_use() -> String {
    USES.map(|(key, uses)| uses.replace('@', key)).join("; ")
}
