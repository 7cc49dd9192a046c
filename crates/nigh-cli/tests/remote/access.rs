//! URLs, passwords, TLS, and servers that do not answer.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use nigh_server::{Config, Server, TlsFiles};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};

use crate::harness::{Host, Run, migrate, nigh, url};
use crate::proxy::{Action, proxy, starts};
use crate::support;

const PASSWORD: &str = "s3cret/@#";
const ENCODED: &str = "s3cret%2F%40%23";

fn guarded(password: &str) -> Host {
    let mut host =
        Host::configured(Config { password: Some(password.into()), ..support::config() });
    host.client.run(&format!("AUTH {password}"));
    host
}

fn logging_in(host: &Host, credentials: &str) -> String {
    host.url().replace("//", &format!("//{credentials}@"))
}

#[track_caller]
fn assert_discreet(run: Run) {
    assert!(!run.stderr.contains("s3cret") && !run.stdout.contains("s3cret"), "{run:?}");
}

#[test]
fn passwords_come_from_the_url_or_else_the_environment() {
    let (mut source, mut target) = (guarded(PASSWORD), guarded("other"));
    source.client.run("PFADD key a");
    let (from, to) = (logging_in(&source, &format!(":{ENCODED}")), logging_in(&target, "default"));
    let env = [("NIGH_FROM_PASSWORD", "unused"), ("NIGH_TO_PASSWORD", "other")];
    assert_discreet(
        Run::with_env(&["migrate", "--from", &from, "--to", &to], &env).totals([1, 0, 0, 0]),
    );
    target.assert_same_as(&mut source);

    let args = ["migrate", "--from", &source.url(), "--to", &target.url()];
    Run::with_env(&args, &[("NIGH_FROM_PASSWORD", PASSWORD), env[1]]).totals([0, 1, 0, 0]);
    // One server's password must never be offered to another.
    Run::with_env(&args, &[("NIGH_PASSWORD", PASSWORD), env[1]]).fails("set NIGH_FROM_PASSWORD");

    let args = ["pull", &source.url(), "key", "/dev/null"];
    nigh(&args).fails("the server needs a password: set NIGH_PASSWORD");
    Run::with_env(&args, &[("NIGH_PASSWORD", PASSWORD)]).succeeds();
}

#[test]
fn no_mistake_prints_a_password() {
    let (source, target) = (guarded("other"), Host::empty());
    let (wrong, to) = (logging_in(&source, &format!(":{ENCODED}")), target.url());
    assert_discreet(migrate(&wrong, &to, &[]).fails("the user name or password was refused"));
    for bad in [
        logging_in(&source, &format!(":{PASSWORD}")),
        "redis://127.0.0.1:1#s3cret@127.0.0.1".into(),
        "redis://127.0.0.1:1?s3cret@127.0.0.1".into(),
        format!("{wrong}/one"),
        format!("{wrong}/-1"),
        wrong.replace("redis", "http"),
        wrong.replace("redis://", ""),
    ] {
        assert_discreet(migrate(&to, &bad, &[]).fails("the URL of the target is not valid"));
    }
    assert_discreet(nigh(&["migrate", &wrong, &to]).fails("--from"));
    assert_discreet(migrate(&to, &to, &[&wrong]).fails("only flags"));
    assert_discreet(nigh(&["push", &wrong, "key", "file"]).fails("not valid"));
    assert_discreet(nigh(&["pull", "key", &wrong, "file"]).fails("not valid"));
}

/// A server whose certificate is for 127.0.0.1, and the file of the authority that signed it.
fn with_tls(folder: &Path, name: &str) -> (Server, String) {
    let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, name);
    let ca = ca.self_signed(&ca_key).unwrap();
    let own = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let own = own.signed_by(&key, &ca, &ca_key).unwrap();
    let [ca, certificate, key] =
        [("ca", ca.pem()), ("cert", own.pem()), ("key", key.serialize_pem())].map(|(part, pem)| {
            let path = folder.join(format!("{name}-{part}.pem"));
            fs::write(&path, pem).unwrap();
            path
        });
    let config = Config { tls: Some(TlsFiles { certificate, key }), ..support::config() };
    (Server::start(config).unwrap(), ca.display().to_string())
}

#[test]
fn each_side_has_its_own_certificate_authority() {
    let folder = tempfile::tempdir().unwrap();
    let ((first, first_ca), (second, second_ca)) =
        (with_tls(folder.path(), "a"), with_tls(folder.path(), "b"));
    let [first, second] = [&first, &second].map(|server| format!("rediss://{}", server.address()));
    let (mut source, mut target) = (Host::with(crate::harness::LARGE_BLOOM), Host::empty());
    source.client.run("PFADD small a");
    let (from, to) = (source.url(), target.url());

    migrate(&from, &first, &["--to-tls-ca", &first_ca]).totals([2, 0, 0, 0]);
    migrate(&first, &second, &["--from-tls-ca", &first_ca, "--to-tls-ca", &second_ca])
        .totals([2, 0, 0, 0]);
    migrate(&second, &to, &["--from-tls-ca", &second_ca]).totals([2, 0, 0, 0]);
    target.assert_same_as(&mut source);
    nigh(&["pull", "--tls-ca", &first_ca, &first, "small", "/dev/null"]).succeeds();

    migrate(&from, &first, &["--to-tls-ca", &second_ca])
        .fails("give a private one with --to-tls-ca");
    migrate(&from, &first, &[]).fails("cannot connect to the target");
    migrate(&from, &first.replace("127.0.0.1", "localhost"), &["--to-tls-ca", &first_ca])
        .fails("not valid for name");
    migrate(&from, &first.replace("rediss", "redis"), &[]).fails("TLS needs rediss://");
    migrate(&from.replace("redis", "rediss"), &to, &["--from-tls-ca", &first_ca, "--timeout", "1"])
        .fails("no TLS needs redis://");
    migrate(&from, &to, &["--to-tls-ca", &first_ca]).fails("need a rediss:// URL");
    migrate(&from, &first, &["--to-tls-ca", &first_ca.replace("-ca.pem", "-key.pem")])
        .fails("holds no PEM certificate");
}

#[test]
fn a_server_that_is_absent_or_silent_is_named() {
    let host = Host::with("SET key 1");
    // The port of a connected socket is taken, and has no listener.
    let absent = host.client.0.get_ref().local_addr().unwrap().port();
    migrate(&url(absent), &host.url(), &[])
        .fails(&format!("the source at 127.0.0.1:{absent}: nothing listens"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let from = url(silent.local_addr().unwrap().port());
    migrate(&from, &host.url(), &["--timeout", "1"]).fails("no reply in time");

    let stuck = proxy(&host, |words, _| {
        if starts(words, "SCAN") { Action::Answer(Vec::new()) } else { Action::Forward }
    });
    migrate(&stuck, &Host::empty().url(), &["--timeout", "3"]).fails("did not reply within 3 s");
}

#[test]
fn a_connection_that_was_dropped_while_idle_is_opened_again_in_its_database() {
    let (mut source, mut target) = (Host::with("SELECT 2; SET key 1"), Host::empty());
    let from = proxy(&source, |words, _| {
        if starts(words, "DUMP") {
            std::thread::sleep(std::time::Duration::from_millis(1100));
        }
        Action::Forward
    });
    let mut has_selected = false;
    let to = proxy(&target, move |words, _| {
        let was_idle = std::mem::replace(&mut has_selected, starts(words, "SELECT"));
        if was_idle && starts(words, "PING") { Action::Cut } else { Action::Forward }
    });
    migrate(&from, &to, &[]).totals([1, 0, 0, 0]);
    target.assert_same_as(&mut source);
}
