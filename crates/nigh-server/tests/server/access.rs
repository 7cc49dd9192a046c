use std::io::BufReader;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;

use nigh_server::{Config, Error, Password, Server, TlsFiles, UnixSocket};
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Client, config, frame, start};

fn with_password() -> Server {
    Server::start(Config { password: Some("abab".into()), ..config() }).unwrap()
}

#[test]
fn nothing_runs_before_the_right_password() {
    let server = with_password();
    let mut client = Client::of(&server);
    for command in ["PING", "SET k v", "MULTI", "INFO", "HELLO 3", "SHUTDOWN"] {
        assert!(client.say(command).starts_with("-NOAUTH"), "{command}");
    }
    for command in [
        "AUTH ab",
        "AUTH ababab",
        "AUTH abac",
        "AUTH ",
        "AUTH other abab",
        "HELLO 3 AUTH default x",
    ] {
        assert!(client.say(command).starts_with("-WRONGPASS"), "{command}");
    }
    for command in ["AUTH abab", "AUTH default abab", "HELLO 3 AUTH default abab"] {
        client.run(&format!("{command}; PING"));
        assert!(!(client.say("CONFIG GET *") + &client.say("INFO all")).contains("abab"));
        client.run("RESET");
        assert!(client.say("PING").starts_with("-NOAUTH"));
    }
}

#[test]
fn requests_are_small_before_auth_and_may_be_large_right_behind_it() {
    let server = with_password();
    for request in [&b"*11\r\n"[..], b"*2\r\n$4\r\nAUTH\r\n$20000\r\n"] {
        let mut client = Client::of(&server);
        client.send(request);
        assert!(client.receive().head.starts_with("-ERR Protocol error") && client.is_closed());
    }
    let mut client = Client::of(&server);
    client.send(&[b"AUTH abab\r\n".to_vec(), frame(&["SET", "k", &"x".repeat(1 << 20)])].concat());
    assert_eq!([client.receive().head, client.receive().head], ["+OK", "+OK"]);
}

#[test]
fn an_http_request_closes_the_connection_before_its_body_runs() {
    let server = start();
    for method in ["POST", "GET", "PUT", "OPTIONS"] {
        let mut browser = Client::of(&server);
        browser
            .send(format!("{method} / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n").as_bytes());
        assert!(browser.receive().is_error() && browser.is_closed());
    }
    assert_eq!(Client::of(&server).say("DBSIZE"), ":0");
}

#[test]
fn listening_beyond_loopback_needs_a_password() {
    // An address reserved for documentation: no machine has it, so nothing could listen there.
    let refused = Server::start(Config { bind: "192.0.2.1".into(), ..config() });
    assert!(matches!(refused.err(), Some(Error::Anonymous(_))));
}

#[test]
fn no_command_sets_a_path() {
    let server = start();
    for setting in ["dir", "dbfilename", "appendfilename", "logfile"] {
        assert!(Client::of(&server).ask(&format!("CONFIG SET {setting} x")).is_error());
    }
}

#[test]
#[allow(deprecated, reason = "the server uses ring too")]
fn tls_carries_large_replies_and_refuses_plain_clients() {
    let (dir, issued) = (
        tempfile::tempdir().unwrap(),
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap(),
    );
    let files =
        TlsFiles { certificate: dir.path().join("cert.pem"), key: dir.path().join("key.pem") };
    let with_tls = || Server::start(Config { tls: Some(files.clone()), ..config() });
    assert!(with_tls().err().unwrap().to_string().contains("cert.pem"));
    std::fs::write(&files.certificate, issued.cert.pem()).unwrap();
    std::fs::write(&files.key, issued.key_pair.serialize_pem()).unwrap();
    let server = with_tls().unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone()).unwrap();
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let trust = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let session = ClientConnection::new(Arc::new(trust), "localhost".try_into().unwrap()).unwrap();
    let mut client = Client(BufReader::new(StreamOwned::new(
        session,
        TcpStream::connect(server.address()).unwrap(),
    )));
    let message = "x".repeat(8 << 20);
    assert!(client.call(&["ECHO", &message]).bytes() == message.as_bytes());

    let mut plain = Client::of(&server);
    plain.send(b"SET k v\r\n");
    let _ = std::io::copy(&mut plain.0, &mut std::io::sink());
    assert_eq!(client.say("DBSIZE"), ":0");
}

fn with_password_file(dir: &tempfile::TempDir, text: &str) -> Result<Server, Error> {
    let path = dir.path().join("passwords");
    std::fs::write(&path, text).unwrap();
    Server::start(Config { password: Some(Password::File(path)), ..config() })
}

#[test]
fn only_marked_lines_are_further_passwords() {
    let dir = tempfile::tempdir().unwrap();
    let server = with_password_file(&dir, "new\nremark\n\nalso: old\r\n# also: older\n").unwrap();
    let accepted = ["new", "old", "remark", "older", "also: old", ""]
        .map(|password| !Client::of(&server).call(&["AUTH", password]).is_error());
    assert_eq!(accepted, [true, true, false, false, false, false]);
    for text in ["", "\nalso: a", "a\nalso: ", "read-only: a\n"] {
        assert!(
            matches!(with_password_file(&dir, text), Err(Error::PasswordFile { .. })),
            "{text}"
        );
    }
}

#[test]
fn a_read_only_password_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let server = with_password_file(&dir, "main\nread-only: look\n").unwrap();
    let [mut owner, mut viewer] = [(); 2].map(|()| Client::of(&server));
    owner.run("AUTH main; BF.ADD f a");
    let before = owner.state();
    viewer.run("HELLO 2 AUTH default look; BF.EXISTS f a; SCAN 0; INFO; CONFIG GET *; SLOWLOG GET");
    viewer.run("CLIENT LIST; SKETCH.INFO f; LATENCY HISTOGRAM; MULTI; DBSIZE; EXEC");
    let writes = nigh_server::specs().filter(|spec| spec.access.writes());
    let writes = writes
        .map(|spec| spec.name().to_owned() + &" f".repeat(spec.arity.unsigned_abs() as usize - 1));
    let others = "SAVE; BGSAVE; SHUTDOWN; CONFIG SET maxmemory 1; config resetstat; SLOWLOG RESET; \
                  CLIENT KILL TYPE normal; client pause 1; CLIENT UNPAUSE; SNAPSHOT OPEN";
    for command in writes.chain(others.split("; ").map(String::from)) {
        assert!(viewer.say(&command).starts_with("-NOPERM"), "{command}");
    }
    viewer.send(&frame(&["BF.ADD", "f", "b"]).repeat(50));
    assert!((0..50).all(|_| viewer.receive().head.starts_with("-NOPERM")));
    viewer.run("MULTI");
    assert!(viewer.ask("DEL f").is_error() && viewer.say("EXEC").starts_with("-EXECABORT"));
    assert!(viewer.ask("AUTH wrong").is_error() && viewer.ask("DEL f").is_error());
    assert!(owner.state() == before);
    viewer.run("AUTH main; DEL f");
}

#[test]
fn a_unix_socket_is_private_and_replaces_only_a_stale_one() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("nigh sock");
    let start = || {
        let unix_socket = Some(UnixSocket { path: path.clone(), mode: 0o600 });
        Server::start(Config { unix_socket, ..config() })
    };
    std::fs::write(&path, "data").unwrap();
    assert!(start().err().unwrap().to_string().contains("not a socket"));
    std::fs::remove_file(&path).unwrap();
    drop(UnixListener::bind(&path).unwrap());
    let server = start().unwrap();
    assert!(start().err().unwrap().to_string().contains("listens there"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut client = Client(BufReader::new(UnixStream::connect(&path).unwrap()));
    client.run("SET k v");
    assert!(client.say("CLIENT INFO").contains("/nigh?sock:0 laddr="));
    assert_eq!(Client::of(&server).say("GET k"), "v");
    server.stop().unwrap();
    assert!(!path.exists());
}
