//! Drives every kind through bursts, gaps, late and early events, merges and steps of the clock.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::host::{Host, words};

const PANE: u64 = 2000;

#[derive(Clone, Copy)]
struct Kind {
    /// These are without their key.
    reserve: &'static str,
    add: &'static str,
    weight: &'static str,
    /// Five standard errors of its count of items.
    tolerance: f64,
}

const fn kind(
    reserve: &'static str,
    add: &'static str,
    weight: &'static str,
    tolerance: f64,
) -> Kind {
    Kind { reserve, add, weight, tolerance }
}

const RINGS: [Kind; 5] = [
    kind("DISTINCT.RESERVE 0.02", "DISTINCT.ADD", "", 0.1),
    kind("THETA.RESERVE 1024", "THETA.ADD", "", 0.16),
    kind("CMS.INITBYDIM 20 2 LAYOUT NATIVE", "CMS.INCRBY", " 1", 0.0),
    kind("TOPK.RESERVE 2 LAYOUT NATIVE", "TOPK.ADD", "", 0.0),
    kind("TDIGEST.CREATE COMPRESSION 10 LAYOUT NATIVE", "TDIGEST.ADD", "", 0.0),
];

fn on_key(command: &str, key: &str) -> String {
    let (name, rest) = command.split_once(' ').unwrap_or((command, ""));
    format!("{name} {key} {rest}")
}

/// Events with consecutive ids. In true time, they must be counted until the first moment, and may be
/// until the second.
struct Batch {
    ids: std::ops::Range<u64>,
    must_until: u64,
    may_until: u64,
}

struct Run {
    host: Host,
    kind: Kind,
    random: SmallRng,
    span: u64,
    /// The true time, which the host's clock follows until it steps.
    time: u64,
    next_id: u64,
    batches: Vec<Batch>,
    /// Items that a filter was asked about and must have forgotten, and those that it found.
    strangers: [u64; 2],
}

impl Run {
    fn is_filter(&self) -> bool {
        self.kind.add == "BF.MADD"
    }

    fn pass(&mut self, milliseconds: u64) {
        self.time += milliseconds;
        self.host.now += milliseconds;
    }

    fn step_ahead(&mut self, step: u64) {
        self.host.now += step;
        self.batches.iter_mut().for_each(|it| it.must_until = it.must_until.saturating_sub(step));
        self.host.run(&format!("WINDOW.ADVANCE k {}", self.host.now));
    }

    /// However far it steps back, all is forgotten within a window.
    fn step_back(&mut self, step: u64) {
        self.host.now -= step;
        self.host.tend();
        let latest = self.time + self.span + 2 * PANE;
        self.batches.iter_mut().for_each(|it| it.may_until = latest.min(it.may_until + step));
    }

    /// Adds events that came `late` before now, and are stamped `early` after the clock.
    fn add(&mut self, events: u64, late: u64, early: u64) {
        let ids = self.next_id..self.next_id + events;
        let items = String::from_iter(ids.clone().map(|id| format!(" {id}{}", self.kind.weight)));
        let (add, at) = (self.kind.add, self.host.now - late + early);
        match self.random.random_range(0..3) {
            0 if late + early == 0 => self.host.run(&format!("{add} k {items}")),
            1 if !self.is_filter() => self.merge(&items, late, early),
            _ if self.is_filter() && late > self.span => {
                let dropped = self.host.info("k", "dropped");
                let reply = self.host.say(&format!("WINDOW.WRITE k AT {at} {add} {items}"));
                assert_eq!(reply.starts_with("-ERR"), self.host.info("k", "dropped") > dropped);
            }
            _ => self.host.run(&format!("WINDOW.WRITE k AT {at} {add} {items}")),
        }
        let (until, lead) = (self.time - late + self.span, self.host.sketch("k").time().unwrap());
        let may_until = until + PANE + lead.saturating_sub(self.host.now);
        self.next_id = ids.end;
        self.batches.push(Batch { ids, must_until: until, may_until });
    }

    /// The events come as the file of another machine, whose clock may be wrong.
    fn merge(&mut self, items: &str, late: u64, early: u64) {
        let (mut other, at) = (Host::new(), self.host.now - late + early);
        let (window, options) = match self.random.random() {
            true => (format!("WINDOW {}ms PANES {}", self.span, self.span / PANE), "MERGE".into()),
            false => (String::new(), format!("MERGE AT {at}")),
        };
        other.now = at;
        other.run(&format!(
            "{} {window}; {} k {items}",
            on_key(self.kind.reserve, "k"),
            self.kind.add
        ));
        self.host.import("k", &other.sketch("k").to_bytes(), &options).unwrap();
    }

    fn check(&mut self) {
        let (time, filter) = (self.time, self.is_filter());
        // Until the key has come to the clock's pane, a step back may bring its last events back.
        let has_moved = self.host.sketch("k").timeline().unwrap().is_present(self.host.now);
        let gone =
            Vec::from_iter(self.batches.extract_if(.., |it| has_moved && it.may_until <= time));
        let held = |batch: &&Batch| batch.must_until >= time;
        let must = Vec::from_iter(self.batches.iter().filter(held).flat_map(|it| it.ids.clone()));
        let may = self.batches.iter().filter(|batch| batch.may_until > time);
        let may = may.map(|batch| batch.ids.end - batch.ids.start).sum::<u64>();
        let (counted, slack) = (self.host.info("k", "items") as f64, self.kind.tolerance);
        let bounds = must.len() as f64 * (1.0 - slack) - 10.0 * slack..=may as f64 * (1.0 + slack);
        assert!(bounds.contains(&counted), "{counted} of {bounds:?}: {:?}", self.host.sketch("k"));
        if filter {
            let mut found = |ids: &[u64]| {
                let ask = String::from_iter(ids.iter().map(|id| format!(" {id}")));
                let answers = self.host.call(&words(&format!("BF.MEXISTS k - {ask}"))).unwrap();
                answers[1..].iter().filter(|answer| *answer == "1").count()
            };
            assert_eq!(found(&must), must.len());
            let gone = Vec::from_iter(gone.into_iter().flat_map(|batch| batch.ids));
            self.strangers[1] += found(&gone) as u64;
            self.strangers[0] += gone.len() as u64;
        }
    }

    fn turn(&mut self) {
        let (span, mut random) = (self.span, SmallRng::from_rng(&mut self.random));
        self.pass(random.random_range(0..span / 16));
        let (events, longest) = (random.random_range(1..20), span * random.random_range(1..5) / 2);
        match random.random_range(0..100) {
            0..2 => self.pass(random.random_range(span / 2..3 * span)),
            2..5 => self.add(60 * events, 0, 0),
            5..8 => self.step_ahead(random.random_range(0..longest)),
            8..12 => self.step_back(random.random_range(0..longest)),
            12..30 => self.add(events, random.random_range(0..span + 3 * PANE), 0),
            30..40 => self.add(events, 0, random.random_range(0..300_000)),
            40..50 => self.host.tend(),
            _ => self.add(events, 0, 0),
        }
    }
}

/// Gives the number of forgotten items that a filter was asked about, and of those that it found.
fn drive(kind: Kind, panes: u64) -> [u64; 2] {
    let (host, span, random) = (Host::new(), panes * PANE, SmallRng::seed_from_u64(panes));
    let (time, batches, strangers) = (host.now, Vec::new(), [0; 2]);
    let mut run = Run { host, kind, random, span, time, next_id: 0, batches, strangers };
    run.host.run(&format!("{} WINDOW {span}ms PANES {panes}", on_key(kind.reserve, "k")));
    for _ in 0..800 {
        run.turn();
        run.check();
    }
    assert!(run.host.info("k", "dropped") > 0 || panes > 100);
    run.host.assert_replays();
    run.strangers
}

const PANES: [u64; 5] = [2, 12, 24, 288, 1000];

#[test]
fn every_ring_counts_its_window_through_all_of_it() {
    for (kind, panes) in RINGS.into_iter().flat_map(|kind| PANES.map(|panes| (kind, panes))) {
        drive(kind, panes);
    }
}

#[test]
fn a_filter_refuses_no_add_misses_no_item_and_keeps_its_error() {
    let filters =
        [("BF.RESERVE 0.01 300", 0.01), ("BF.RESERVE 1e-6 1", 1e-6), ("BF.RESERVE 1e-9 99", 1e-9)];
    for ((reserve, error), panes) in
        filters.into_iter().flat_map(|it| PANES.map(|panes| (it, panes)))
    {
        let [asked, found] = drive(kind(reserve, "BF.MADD", "", 5.0 * error + 1e-9), panes);
        let expected = asked as f64 * error;
        assert!(
            asked > 5000 && found as f64 <= expected + 5.0 * expected.sqrt(),
            "{found} of {asked}"
        );
    }
}
