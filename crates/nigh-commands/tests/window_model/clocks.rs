//! One bad time costs that event, and never the window.

use crate::host::Host;

const MINUTE: u64 = 60_000;
const DAY: u64 = 1440 * MINUTE;

#[test]
fn an_event_slightly_ahead_counts_as_now_and_one_far_ahead_is_refused() {
    let mut host = Host::new();
    host.run("CMS.INITBYDIM hits 100 3 WINDOW 1m; CMS.INCRBY hits abuser 500");
    let (now, near, far) = (host.now, host.now + 4 * MINUTE, host.now + 6 * MINUTE);
    assert_eq!(host.say(&format!("WINDOW.WRITE hits AT {near} CMS.INCRBY abuser 1")), "501");
    host.run(&format!("WINDOW.ADVANCE hits {near}"));
    assert_eq!(host.say(&format!("WINDOW.WRITE hits AT {now} CMS.INCRBY abuser 1")), "502");
    for command in ["WINDOW.WRITE hits AT @ CMS.INCRBY a 1", "WINDOW.ADVANCE hits @"] {
        assert!(host.say(&command.replace('@', &far.to_string())).contains("5 minutes ahead"));
    }
    assert_eq!([host.info("hits", "time"), host.info("hits", "dropped")], [now, 0]);
    host.now += 65_000;
    assert_eq!(host.say("CMS.QUERY hits abuser"), "0");
    host.assert_replays();
}

#[test]
fn an_event_that_is_too_old_by_the_clock_is_counted_as_dropped_even_by_an_idle_key() {
    let mut host = Host::new();
    host.run("TDIGEST.CREATE lat WINDOW 1m");
    host.run(&format!("WINDOW.WRITE lat AT {} TDIGEST.ADD 1 2", host.now - 2 * MINUTE));
    assert_eq!([host.info("lat", "dropped"), host.info("lat", "items")], [2, 0]);
    host.assert_replays();
}

#[test]
fn a_mistyped_year_is_refused_under_the_event_clock_and_an_advance_may_jump() {
    let mut host = Host::new();
    let (today, typo) = (host.now, host.now + 36 * 365 * DAY);
    host.run("BF.RESERVE seen 0.001 100 WINDOW 1h CLOCK EVENT");
    host.run(&format!("WINDOW.WRITE seen AT {today} BF.ADD a"));
    for add in ["BF.ADD b", "BF.MADD b c"] {
        let refusal = host.say(&format!("WINDOW.WRITE seen AT {typo} {add}"));
        assert!(refusal.starts_with("-ERR") && refusal.contains("WINDOW.ADVANCE"), "{refusal}");
    }
    assert_eq!(host.say("BF.MEXISTS seen a b"), "1 0");
    host.run(&format!("WINDOW.WRITE seen AT {} BF.ADD b", today + 7 * DAY));
    host.run(&format!("WINDOW.ADVANCE seen {typo}; WINDOW.WRITE seen AT {typo} BF.ADD c"));
    assert_eq!(host.say("BF.MEXISTS seen a b c"), "0 0 1");
    host.assert_replays();
}

#[test]
fn a_wrong_first_event_is_named_and_can_be_undone() {
    let mut host = Host::new();
    let (today, typo) = (host.now, host.now + 36 * 365 * DAY);
    host.run("DISTINCT.RESERVE users 0.01 WINDOW 1h CLOCK EVENT");
    let add = |host: &mut Host, at, item| {
        host.say(&format!("WINDOW.WRITE users AT {at} DISTINCT.ADD {item}"))
    };
    assert_eq!([add(&mut host, typo, "a"), add(&mut host, today, "b")], ["1", "0"]);
    assert!(add(&mut host, today, "c").contains("WINDOW.REWIND"));
    host.run(&format!("WINDOW.REWIND users {today}"));
    assert_eq!([add(&mut host, today, "c"), host.say("DISTINCT.COUNT users")], ["1", "2"]);
    host.assert_replays();
}

#[test]
fn after_a_failover_from_a_fast_host_a_window_keeps_what_it_has_and_goes_on_forgetting() {
    for (reserve, add) in [("BF.RESERVE k 1e-6 10", "BF.ADD"), ("THETA.RESERVE k", "THETA.ADD")] {
        let mut host = Host::new();
        host.run(&format!("{reserve} WINDOW 1s PANES 10"));
        for event in 0..100 {
            host.now = host.now + 100 - if event == 30 { 10 * MINUTE + 100 } else { 0 };
            host.run(&format!("{add} k {event}"));
            let counted = host.info("k", "items");
            assert!(event < 10 || (11..=12).contains(&counted), "{counted} after {event}");
        }
        host.assert_replays();
    }
}

#[test]
fn a_step_ahead_and_back_forgets_nothing_early_that_it_had_kept() {
    let mut host = Host::new();
    host.run("BF.RESERVE seen 1e-6 10 WINDOW 1h; BF.ADD seen before");
    host.now += 20 * MINUTE;
    host.run("BF.ADD seen during");
    host.now -= 20 * MINUTE;
    host.run("BF.ADD seen after");
    host.now += 60 * MINUTE;
    assert_eq!(host.say("BF.MEXISTS seen before during after"), "1 1 1");
    host.now += 5 * MINUTE;
    assert_eq!(host.say("BF.MEXISTS seen before during after"), "0 0 0");
}

#[test]
fn a_window_of_panes_that_were_rounded_up_remembers_only_its_span() {
    for (reserve, add) in [("BF.RESERVE k 1e-6 10", "BF.ADD"), ("TOPK.RESERVE k 3", "TOPK.ADD")] {
        for (window, span, pane) in [("100ms PANES 1000", 100, 1), ("1500ms PANES 1000", 1500, 2)] {
            let mut host = Host::new();
            host.run(&format!("{reserve} WINDOW {window}; {add} k a"));
            host.now += span;
            assert_eq!(host.info("k", "items"), 1);
            host.now += pane;
            assert_eq!(host.info("k", "items"), 0);
            host.run(&format!("{add} k a"));
            assert_eq!(host.info("k", "items"), 1);
            host.assert_replays();
        }
    }
}

#[test]
fn an_idle_key_gives_back_its_panes_and_stays_a_window() {
    let mut host = Host::new();
    host.run("BF.RESERVE seen 1e-6 100000 WINDOW 1m; CMS.INITBYDIM hits 1000 3 WINDOW 1m");
    let memory = |host: &Host| ["seen", "hits"].map(|key| host.sketch(key).memory_bytes());
    let empty = memory(&host);
    host.run("BF.ADD seen a; CMS.INCRBY hits a 1");
    host.now += MINUTE;
    host.tend();
    assert!(memory(&host)[0] > 100 * empty[0] && memory(&host)[1] > 24_000 + empty[1]);
    host.now += 5000;
    host.tend();
    assert_eq!(memory(&host), empty);
    host.assert_replays();
}

#[test]
fn a_time_in_seconds_is_refused_under_both_clocks() {
    let mut host = Host::new();
    for clock in ["SERVER", "EVENT"] {
        host.run(&format!("BF.RESERVE {clock} 0.01 9 WINDOW 1h CLOCK {clock}; RATE.RESERVE r{clock} 9 1m 9 CLOCK {clock}"));
        let seconds = host.now / 1000 - 60;
        for write in [
            format!("WINDOW.WRITE {clock} AT {seconds} BF.ADD a"),
            format!("RATE.TAKE r{clock} a AT {seconds}"),
        ] {
            assert!(host.say(&write).contains("in seconds"), "{write}");
        }
    }
}

#[test]
fn a_filter_calls_no_late_event_new() {
    let mut host = Host::new();
    for clock in ["SERVER", "EVENT"] {
        let (now, late) = (host.now, host.now - 2 * MINUTE);
        host.run(&format!("BF.RESERVE {clock} 0.001 100 WINDOW 1m CLOCK {clock}"));
        host.run(&format!("WINDOW.WRITE {clock} AT {now} BF.ADD first"));
        for add in ["BF.ADD a", "BF.MADD a a", "BF.INSERT ITEMS a"] {
            let reply = host.say(&format!("WINDOW.WRITE {clock} AT {late} {add}"));
            assert!(reply.starts_with("-ERR the time is older than the window"), "{reply}");
        }
        assert_eq!([host.info(clock, "dropped"), host.info(clock, "items")], [4, 1]);
    }
    host.assert_replays();
}
