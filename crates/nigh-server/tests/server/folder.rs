//! A data folder that someone else changes.

use std::fs;
use std::path::Path;

use nigh_server::{Config, Server, check};

use crate::support::{Client, config, copy_folder, start_in, wait_until};

fn refusal(dir: &Path) -> String {
    let started = Server::start(Config { dir: Some(dir.into()), ..config() });
    started.err().expect("the start is refused").to_string()
}

fn contents(dir: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap())));
    files.sort();
    files
}

#[test]
fn what_is_deleted_is_written_again() {
    let parent = tempfile::tempdir().unwrap();
    let dir = &parent.path().join("data");
    let server = start_in(dir);
    let mut client = Client::of(&server);
    for (round, victim) in ["log", "snapshot", "head", "the folder"].into_iter().enumerate() {
        client.run(&format!("SET before{round} 1; SAVE; SET logged{round} 1"));
        let saves = client.info("rdb_saves");
        let is_victim =
            |path: &Path| path.file_name().unwrap().to_str().unwrap().starts_with(victim);
        match contents(dir).into_iter().find(|(path, _)| is_victim(path)) {
            Some((path, _)) => fs::remove_file(path).unwrap(),
            None => wait_until("it is gone", || fs::remove_dir_all(dir).is_ok()),
        }
        wait_until("there is a fresh snapshot", || client.info("rdb_saves") != saves);
        client.run(&format!("SET after{round} 1"));
        let copy = copy_folder(dir);
        assert!(Client::of(&start_in(copy.path())).state() == client.state(), "{victim}");
    }
}

#[test]
fn a_moved_folder_stops_writes_until_it_is_back() {
    let parent = tempfile::tempdir().unwrap();
    let [dir, aside] = &["data", "aside"].map(|name| parent.path().join(name));
    let server = start_in(dir);
    let mut client = Client::of(&server);
    client.run("SET a 1");
    fs::rename(dir, aside).unwrap();
    wait_until("writes are refused", || client.say("SET b 1").contains("has been moved"));
    assert_eq!(
        (client.say("GET a"), client.info("aof_last_write_status")),
        ("1".into(), "err".into())
    );
    fs::rename(aside, dir).unwrap();
    wait_until("writes resume", || client.say("SET c 1") == "+OK");
    server.stop().unwrap();
    assert_eq!(Client::of(&start_in(dir)).say("EXISTS a c"), ":2");
}

#[test]
fn a_successors_files_are_left_alone() {
    let parent = tempfile::tempdir().unwrap();
    let [dir, aside, other] = &["data", "aside", "other"].map(|name| parent.path().join(name));
    let (old, successor) = (start_in(dir), start_in(other));
    Client::of(&old).run("SET old 1");
    Client::of(&successor).run("SET new 1; SAVE");
    successor.stop().unwrap();
    fs::rename(dir, aside).unwrap();
    fs::rename(other, dir).unwrap();
    let before = contents(dir);
    assert!(Client::of(&old).ask("SAVE").is_error());
    assert_eq!(Client::of(&start_in(copy_folder(aside).path())).say("KEYS *"), "[old]");

    fs::remove_dir_all(aside).unwrap();
    assert!(old.stop().unwrap_err().to_string().contains("replaced"));
    assert_eq!(contents(dir), before);
}

#[test]
fn a_backup_that_is_copied_into_a_running_servers_folder_is_not_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    let backup = dir.path().join("snapshot-00000002");
    fs::write(&backup, "a backup").unwrap();
    let mut client = Client::of(&server);
    wait_until("writes are refused", || client.say("SET a 1").contains("did not write"));
    assert!(server.stop().is_err());
    assert_eq!(fs::read(backup).unwrap(), b"a backup");
}

#[test]
fn a_start_without_the_newest_log_is_refused() {
    for (commands, log, keys) in
        [("SET a 1", "log-00000001", ":0"), ("SET a 1; SAVE; SET b 1", "log-00000002", ":1")]
    {
        let dir = tempfile::tempdir().unwrap();
        let server = start_in(dir.path());
        Client::of(&server).run(commands);
        let copy = copy_folder(dir.path());
        fs::remove_file(copy.path().join(log)).unwrap();
        let error = refusal(copy.path());
        assert!(error.contains(log) && error.contains("missing"), "{error}");
        assert_eq!(check(copy.path(), true).unwrap().damage.len(), 1);
        assert_eq!(Client::of(&start_in(copy.path())).say("DBSIZE"), keys);
    }
}

#[test]
fn a_snapshot_under_another_name_is_pointed_out() {
    let dir = tempfile::tempdir().unwrap();
    let server = start_in(dir.path());
    Client::of(&server).run("SET a 1; SAVE");
    for name in ["backup.snap", "snapshot-2", "snapshot-00000002.new"] {
        let restored = tempfile::tempdir().unwrap();
        fs::copy(dir.path().join("snapshot-00000002"), restored.path().join(name)).unwrap();
        let error = refusal(restored.path());
        assert!(
            error.contains(name) && error.contains("rename it to snapshot-00000002,"),
            "{error}"
        );
    }
    let unrelated = tempfile::tempdir().unwrap();
    fs::write(unrelated.path().join("notes.txt"), "not ours").unwrap();
    fs::create_dir(unrelated.path().join("lost+found")).unwrap();
    assert_eq!(Client::of(&start_in(unrelated.path())).say("DBSIZE"), ":0");
}
