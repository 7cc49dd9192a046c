use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::wait_until;
use crate::{NIGH, Running, assert_fails, nigh, outcome};

#[test]
fn a_flag_comes_before_a_variable_and_that_before_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let file = "port = 0\ndir = 'data'\nmaxclients = 11\nmaxmemory = '11mb'\nbf-error-rate = 0.125\n\
                bf-initial-size = 1_100\nslowlog-log-slower-than = -1\nallow-anonymous = false\n\
                unixsocket = 'sock'\nunixsocketperm = 660\n";
    std::fs::write(dir.path().join("nigh.toml"), file).unwrap();
    let variables = [
        ("NIGH_CONFIG", "nigh.toml"),
        ("NIGH_MAXCLIENTS", "22"),
        ("NIGH_MAXMEMORY", "22mb"),
        ("NIGH_IN_MEMORY", "true"),
        ("NIGH_PORT", "tcp://127.0.0.1:1"),
        ("NIGH_UNRELATED", "x"),
    ];
    let server = Running::start(nigh(dir.path(), "serve --maxclients 33").envs(variables));
    for (name, value) in [
        ("maxclients", "33"),
        ("maxmemory", "23068672"),
        ("bf-error-rate", "0.125"),
        ("bf-initial-size", "1100"),
        ("slowlog-log-slower-than", "-1"),
        ("appendonly", "no"),
    ] {
        assert_eq!(server.client().say(&format!("CONFIG GET {name}")), format!("[{name} {value}]"));
    }
    assert_eq!(dir.path().join("sock").metadata().unwrap().permissions().mode() & 0o777, 0o660);
    drop(server);
    let server = Running::start(nigh(dir.path(), "serve --dir other").envs(variables));
    assert_eq!(server.client().say("CONFIG GET dir"), "[dir other]");
}

#[test]
fn a_bad_setting_stops_the_start_and_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let serve = || nigh(dir.path(), "serve --port 0 --config nigh.toml");
    assert_fails(&mut serve(), "--config nigh.toml");
    for (file, message) in [
        ("\nmax_memory = 1", "nigh.toml line 2: unknown setting \"max_memory\""),
        ("log_level = 'info'", "write log-level"),
        ("config = 'other.toml'", "unknown setting"),
        ("[limits]\nmaxclients = 1", "unknown setting \"limits\""),
        // Although the flag would win.
        ("port = 70000", "line 1: port: invalid value"),
        ("fsync = 'often'", "always, everysec"),
        ("bf-error-rate = 2", "line 1: bf-error-rate"),
        ("bind = ['a']", "bind must be one string"),
        ("in-memory = 'maybe'", "in-memory must be true or false"),
        ("password-file = ''", "password-file is set but empty"),
        ("in-memory = true\ndir = 'data'", "cannot be used with"),
        ("tls-cert = 'cert.pem'", "--tls-key"),
        ("tls-client-ca = 'ca.pem'", "needs --tls-cert"),
        ("port = 1\nport = 2", "line 2: duplicate key"),
        ("password = 'hunter2'", "password-file"),
        ("password = 'hunter2", "line 1"),
    ] {
        std::fs::write(dir.path().join("nigh.toml"), file).unwrap();
        assert_fails(&mut serve(), message);
        assert!(!outcome(&mut serve()).1.contains("hunter2"));
    }
    assert_fails(serve().env("NIGH_THREADS", "many"), "NIGH_THREADS: invalid value");
    assert_fails(serve().env("NIGH_TLS_CERT", ""), "NIGH_TLS_CERT is set but empty");
    assert!(!dir.path().join("nigh-data").exists());
}

#[test]
fn a_json_log_has_only_objects_even_when_the_start_fails() {
    let dir = tempfile::tempdir().unwrap();
    let serve = || {
        let mut command = nigh(dir.path(), "serve --port 0 --log-format json");
        command.args(["--dir", "a \"b\"\nc"]);
        command
    };
    let server = Running::start(&mut serve());
    let (code, refusal) = outcome(&mut serve());
    assert_eq!(code, 2);
    let lines = server.logged.iter().map(String::as_str).chain(refusal.lines());
    let objects = lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let about_folder = objects.filter(|it| it["message"].as_str().unwrap().contains("a \"b\"\nc"));
    assert_eq!(Vec::from_iter(about_folder.map(|it| it["level"].clone())), ["INFO", "ERROR"]);
}

/// A limit on file size stands in for a full disk. An unready server may get no write to try.
#[test]
fn a_server_is_ready_again_once_there_is_room_without_any_write() {
    let dir = tempfile::tempdir().unwrap();
    let limited = ["-c", "ulimit -f 400 && exec \"$0\" serve --port 0 --metrics-port 0", NIGH];
    let mut server = Running::start(Command::new("sh").args(limited).current_dir(dir.path()));
    let port = server.port_after("metrics are at http://127.0.0.1");
    let is_ready = || {
        let (mut stream, mut response) =
            (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response.starts_with("HTTP/1.1 200")
    };
    let (mut client, value) = (server.client(), "x".repeat(1000));
    assert!((0..1000).any(|_| client.call(&["SET", "k", &value]).is_error()));
    assert!(!is_ready());
    client.run("SAVE");
    wait_until("it is ready", is_ready);
}
