//! Small keys of every kind, and commands that put each to use.

/// Creates a key of every kind, in each layout.
pub const EVERY_KIND: &str = "SET text hello; SADD set a b 7; PFADD pf a b c; \
    BF.RESERVE bloom 0.1 2 LAYOUT REDIS; BF.MADD bloom a b c; \
    CF.RESERVE cuckoo 8 LAYOUT REDIS; CF.INSERT cuckoo ITEMS a b b; \
    CMS.INITBYDIM cms 5 2; CMS.INCRBY cms a 5; TOPK.RESERVE top 2 4 2 0.9; TOPK.ADD top a a b c; \
    TDIGEST.CREATE digest COMPRESSION 5 LAYOUT REDIS; TDIGEST.ADD digest 1 2 3; \
    BF.RESERVE n:bloom 0.1 2 LAYOUT NATIVE; BF.MADD n:bloom a b c; \
    BF.RESERVE n:fixed 0.1 9 NONSCALING LAYOUT NATIVE; BF.MADD n:fixed a b c; \
    CF.RESERVE n:cuckoo 8 LAYOUT NATIVE; CF.INSERT n:cuckoo ITEMS a b b; \
    CMS.INITBYDIM n:cms 5 2 LAYOUT NATIVE; CMS.INCRBY n:cms a 5; \
    TOPK.RESERVE n:top 2 LAYOUT NATIVE; TOPK.ADD n:top a a b c; \
    TDIGEST.CREATE n:digest LAYOUT NATIVE; TDIGEST.ADD n:digest 1 2 3; \
    CBF.RESERVE n:counting 0.1 9; CBF.MADD n:counting a b b; BLOOMIER.BUILD n:map 0.1 a 1 b 2; \
    DISTINCT.ADD n:distinct a b c; THETA.RESERVE n:theta 16; THETA.ADD n:theta a b c; \
    CMS.INITBYDIM n:careful 5 2 CONSERVATIVE; CMS.INCRBY n:careful a 5; \
    BF.RESERVE n:recent 0.1 9 WINDOW 1s PANES 2 CLOCK EVENT; BF.MADD n:recent a b; \
    WINDOW.WRITE n:recent AT 700 BF.MADD b c; \
    DISTINCT.RESERVE n:lately 0.3 WINDOW 1s PANES 2 CLOCK EVENT; \
    WINDOW.WRITE n:lately AT 700 DISTINCT.ADD a b; WINDOW.WRITE n:lately AT 0 DISTINCT.ADD c; \
    CMS.INITBYDIM n:rates 5 2 WINDOW 1s PANES 2 CLOCK EVENT; CMS.INCRBY n:rates a 5; \
    TDIGEST.CREATE n:latency WINDOW 1s PANES 2 CLOCK EVENT; TDIGEST.ADD n:latency 1 2 3; \
    RATE.RESERVE n:limit 3 1s 5 CLOCK EVENT; RATE.TAKE n:limit a AT 700; RATE.TAKE n:limit b COST 3; \
    DISTINCT.RESERVE n:shared PRECISION 6 LAYOUT DATASKETCHES ITEMS INTEGERS; \
    DISTINCT.ADD n:shared 1 2 3 4 5 6; THETA.RESERVE n:ids 16 ITEMS INTEGERS; THETA.ADD n:ids 1 2 -3; \
    DISTINCT.RESERVE n:hourly PRECISION 4 LAYOUT DATASKETCHES WINDOW 1s PANES 2 CLOCK EVENT; \
    WINDOW.WRITE n:hourly AT 700 DISTINCT.ADD a b c d e f g h i";

/// Reads and writes each of those keys, with `@` for its name.
pub const USES: &[(&str, &str)] = &[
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
    (
        "n:theta",
        "THETA.ADD @ d; THETA.UNIONSTORE @ @ @; THETA.INTERSTORE @ @ @; THETA.BOUNDS @ @; \
         THETA.JACCARD @ @; SKETCH.EXPORT @ FORMAT DATASKETCHES",
    ),
    ("n:careful", COUNT_MIN_USE),
    ("n:recent", "WINDOW.WRITE @ AT 1500 BF.MADD b d; BF.ADD @ e; BF.MEXISTS @ a c; BF.CARD @"),
    (
        "n:lately",
        "WINDOW.ADVANCE @ 1500; DISTINCT.ADD @ d; WINDOW.WRITE @ AT 0 DISTINCT.ADD e; \
         DISTINCT.MERGE @ @; DISTINCT.COUNT @; WINDOW.READ @ LAST 1ms DISTINCT.COUNT",
    ),
    ("n:rates", "WINDOW.WRITE @ AT 600 CMS.INCRBY a 2; CMS.MERGE @ 2 @ @; CMS.QUERY @ a"),
    ("n:latency", DIGEST_USE),
    (
        "n:limit",
        "RATE.TAKE @ b; RATE.TAKE @ c AT 9000; RATE.TAKE @ b AT 800; RATE.ADVANCE @ 1500; \
         RATE.TAKE @ b COST 2",
    ),
    (
        "n:shared",
        "DISTINCT.ADD @ 7 8 -9; DISTINCT.MERGE @ @; DISTINCT.COUNT @; DISTINCT.INTERCARD @ @",
    ),
    ("n:ids", "THETA.ADD @ 4; THETA.UNIONSTORE @ @ @; THETA.JACCARD @ @; THETA.BOUNDS @"),
    ("n:hourly", "WINDOW.WRITE @ AT 1100 DISTINCT.ADD j; DISTINCT.MERGE @ @; DISTINCT.COUNT @"),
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
    Vec::from_iter(USES.iter().map(|(key, uses)| uses.replace('@', key))).join("; ")
}

/// Commands, with `@` for the key, `#` for an item, `w` for a word, `n` for a whole number, `x` for
/// any number and `t` for a time.
type Family = &'static [&'static str];

const PF: Family = &["PFADD @ #", "PFADD @ #", "PFADD @ # # #", "PFCOUNT @"];
const DISTINCT: Family = &["DISTINCT.ADD @ #", "DISTINCT.ADD @ # #", "DISTINCT.COUNT @"];
const THETA: Family = &["THETA.ADD @ #", "THETA.ADD @ # #", "THETA.COUNT @"];
/// Now and then `n` is a word, which these refuse.
const DISTINCT_IDS: Family = &["DISTINCT.ADD @ n", "DISTINCT.ADD @ t n t", "DISTINCT.COUNT @"];
const THETA_IDS: Family = &["THETA.ADD @ n", "THETA.ADD @ t n t", "THETA.COUNT @"];
const BLOOM: Family = &[
    "BF.ADD @ #",
    "bf.add @ #",
    "BF.MADD @ #",
    "BF.EXISTS @ #",
    "BF.MEXISTS @ #",
    "BF.MADD @ # # #",
    "BF.MEXISTS @ # #",
    "BF.INSERT @ CAPACITY 50 ERROR 0.001 ITEMS # #",
    "BF.INSERT @ NOCREATE ITEMS #",
    "BF.INSERT @ WINDOW 4s CLOCK EVENT ITEMS #",
];
const COUNTING: Family = &[
    "CBF.ADD @ #",
    "CBF.MADD @ #",
    "CBF.EXISTS @ #",
    "CBF.MEXISTS @ #",
    "CBF.MADD @ # #",
    "CBF.DEL @ #",
];
const CUCKOO: Family = &[
    "CF.ADD @ #",
    "CF.ADDNX @ #",
    "CF.EXISTS @ #",
    "CF.MEXISTS @ #",
    "CF.DEL @ #",
    "CF.INSERT @ CAPACITY 64 ITEMS # #",
    "CF.INSERTNX @ ITEMS # # #",
    "CF.INSERT @ ITEMS #",
    "CF.INSERTNX @ CAPACITY n ITEMS #",
    "CF.MEXISTS @ # #",
];
const MAP: Family = &["BLOOMIER.GET @ #", "BLOOMIER.MGET @ # #"];
const COUNT_MIN: Family =
    &["CMS.INCRBY @ # n", "CMS.QUERY @ #", "CMS.QUERY @ # #", "CMS.INCRBY @ # n # n # n"];
const TOP_K: Family = &["TOPK.ADD @ w", "TOPK.ADD @ w w", "TOPK.QUERY @ w"];
const DIGEST: Family = &["TDIGEST.ADD @ x", "TDIGEST.ADD @ x x", "TDIGEST.QUANTILE @ 0.5"];
const RECENT: Family = &[
    "BF.ADD @ #",
    "BF.MADD @ #",
    "BF.EXISTS @ #",
    "BF.INSERT @ ITEMS # #",
    "WINDOW.WRITE @ AT t BF.MADD # #",
    "WINDOW.READ @ LAST 1s BF.MEXISTS # #",
];
const LATELY: Family = &["THETA.ADD @ #", "WINDOW.WRITE @ AT t THETA.ADD # #", "THETA.COUNT @"];
const RATES: Family = &["CMS.INCRBY @ # n", "WINDOW.WRITE @ AT t CMS.INCRBY # n", "CMS.QUERY @ #"];
const TRENDS: Family = &["TOPK.ADD @ w", "WINDOW.WRITE @ AT t TOPK.INCRBY w n", "TOPK.LIST @"];
const LIMITS: Family = &["RATE.TAKE @ #", "RATE.TAKE @ # AT t", "RATE.TAKE @ # COST n AT t"];
const BITMAP: Family = &[
    "SETBIT @ t 1",
    "SETBIT @ t 0",
    "GETBIT @ t",
    "BITCOUNT @",
    "BITFIELD @ INCRBY i13 t n OVERFLOW FAIL SET u5 t n",
    "BITOP NOT @ @",
];
const COUNTER: Family = &[
    "INCR @",
    "DECR @",
    "INCRBY @ n",
    "DECRBY @ n",
    "MGET @ @",
    "MSET @ n @ n",
    "SETNX @ n",
    "GETDEL @",
    "GETEX @ PXAT 4102444800000",
    "GETEX @ PERSIST",
];

/// For random pipelines: what creates each key, and its commands. Small ones fill up or grow, and large ones are prefetched.
pub const TRAFFIC: &[(&str, Family)] = &[
    ("PFADD @", PF),
    ("PFADD @ # #", PF),
    ("DISTINCT.ADD @ #", DISTINCT),
    ("DISTINCT.RESERVE @ 0.1", DISTINCT),
    ("THETA.ADD @ #", THETA),
    ("THETA.RESERVE @ 16", THETA),
    ("BF.ADD @ #", BLOOM),
    ("BF.RESERVE @ 0.01 20 NONSCALING LAYOUT REDIS", BLOOM),
    ("BF.RESERVE @ 0.01 200000", BLOOM),
    ("BF.RESERVE @ 0.01 20 LAYOUT NATIVE", BLOOM),
    ("BF.RESERVE @ 0.01 20 NONSCALING LAYOUT NATIVE", BLOOM),
    ("BF.RESERVE @ 0.01 200000 LAYOUT NATIVE", BLOOM),
    ("CBF.RESERVE @ 0.01 20", COUNTING),
    ("CBF.RESERVE @ 0.01 50000", COUNTING),
    ("CF.ADD @ #", CUCKOO),
    ("CF.RESERVE @ 32 EXPANSION 0", CUCKOO),
    ("CF.RESERVE @ 32 BUCKETSIZE 4 EXPANSION 2 LAYOUT REDIS", CUCKOO),
    ("CF.RESERVE @ 200000", CUCKOO),
    ("CF.RESERVE @ 200000 LAYOUT REDIS", CUCKOO),
    ("CF.RESERVE @ 32 LAYOUT NATIVE", CUCKOO),
    ("CF.RESERVE @ 32 EXPANSION 0 LAYOUT NATIVE", CUCKOO),
    ("BLOOMIER.BUILD @ 0.01 #a 1 #b 2 #c 3", MAP),
    ("CMS.INITBYDIM @ 1 1", COUNT_MIN),
    ("CMS.INITBYDIM @ 257 40", COUNT_MIN),
    ("CMS.INITBYDIM @ 66000 2", COUNT_MIN),
    ("CMS.INITBYDIM @ 50 3 LAYOUT NATIVE", COUNT_MIN),
    ("CMS.INITBYDIM @ 50 3 CONSERVATIVE", COUNT_MIN),
    ("TOPK.RESERVE @ 5", TOP_K),
    ("TOPK.RESERVE @ 5 20 3 0.9", TOP_K),
    ("TOPK.RESERVE @ 5 LAYOUT NATIVE", TOP_K),
    ("TDIGEST.CREATE @ COMPRESSION 10 LAYOUT REDIS", DIGEST),
    ("TDIGEST.CREATE @ LAYOUT NATIVE", DIGEST),
    ("BF.RESERVE @ 0.01 5 WINDOW 4s PANES 4 CLOCK EVENT", RECENT),
    ("BF.INSERT @ WINDOW 4s CLOCK EVENT NOREFRESH ITEMS #", RECENT),
    ("THETA.RESERVE @ 16 WINDOW 4s CLOCK EVENT", LATELY),
    ("CMS.INITBYDIM @ 50 3 WINDOW 4s CLOCK EVENT", RATES),
    ("TOPK.RESERVE @ 5 WINDOW 4s PANES 2 CLOCK EVENT", TRENDS),
    ("SETBIT @ 7 1", BITMAP),
    ("INCR @", COUNTER),
    ("RATE.RESERVE @ 2 1s 1 CLOCK EVENT", LIMITS),
    ("RATE.RESERVE @ 7 3s 6000 BURST 100 CLOCK EVENT", LIMITS),
    ("DISTINCT.RESERVE @ LAYOUT DATASKETCHES", DISTINCT),
    ("DISTINCT.RESERVE @ PRECISION 8 LAYOUT DATASKETCHES ITEMS INTEGERS", DISTINCT_IDS),
    ("DISTINCT.RESERVE @ LAYOUT DATASKETCHES ITEMS INTEGERS WINDOW 4s CLOCK EVENT", DISTINCT_IDS),
    ("THETA.RESERVE @ 16 ITEMS INTEGERS", THETA_IDS),
];
