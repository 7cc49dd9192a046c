use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Client, Reply, frame, wait_until};
use crate::{Running, nigh};

type Secured = Client<StreamOwned<ClientConnection, TcpStream>>;

const SERVE: &str = "serve --port 0 --tls-cert cert.pem --tls-key key.pem";

struct Identity(Certificate, KeyPair);

impl Identity {
    fn authority(name: &str) -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(params.self_signed(&key).unwrap(), key)
    }

    fn issue(&self) -> Self {
        let (params, key) =
            (CertificateParams::new(["localhost".into()]), KeyPair::generate().unwrap());
        Self(params.unwrap().signed_by(&key, &self.0, &self.1).unwrap(), key)
    }

    fn install(&self, dir: &Path) {
        std::fs::write(dir.join("cert.pem"), self.0.pem()).unwrap();
        std::fs::write(dir.join("key.pem"), self.1.serialize_pem()).unwrap();
    }

    /// To a server with a certificate from this authority.
    #[allow(deprecated, reason = "the server uses ring too")]
    fn connect(&self, port: u16, own: Option<&Self>) -> Secured {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider);
        let builder =
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match own {
            None => builder.with_no_client_auth(),
            Some(Self(certificate, key)) => {
                let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
                builder.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
            }
        };
        let session = ClientConnection::new(config.into(), "localhost".try_into().unwrap());
        Client(BufReader::new(StreamOwned::new(session.unwrap(), Client::at(port).0.into_inner())))
    }
}

/// Ends the load even if the test fails.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn hang_up(server: &mut Running, last_line: &str) {
    let command = format!("kill -HUP {}", server.child.id());
    assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    server.await_line(last_line);
}

#[test]
fn a_certificate_and_a_password_are_replaced_under_load_and_no_request_fails() {
    let (dir, authority) = (tempfile::tempdir().unwrap(), Identity::authority("ours"));
    let (dir, [old, new]) = (dir.path(), [(); 2].map(|()| authority.issue()));
    let set_passwords = |text| std::fs::write(dir.join("passwords"), text).unwrap();
    old.install(dir);
    set_passwords("old-secret\n");
    let mut server = Running::start(nigh(dir, SERVE).args(["--password-file", "passwords"]));
    let (port, password) = (server.port, RwLock::new("old-secret"));
    let log_in = || {
        let (mut client, password) = (authority.connect(port, None), password.read().unwrap());
        client.run(&format!("AUTH {password}"));
        client
    };
    let is_served = |identity: &Identity| {
        log_in().0.get_ref().conn.peer_certificates().unwrap()[0] == *identity.0.der()
    };
    let accepts = |password| !authority.connect(port, None).call(&["AUTH", password]).is_error();
    log_in().run("CMS.INITBYDIM writes 10 1");
    let (done, writes) = (AtomicBool::new(false), [(); 4].map(|()| AtomicUsize::new(0)));
    let await_writes = || {
        for count in &writes {
            let before = count.load(Relaxed);
            wait_until("each writer goes on", || count.load(Relaxed) > before + 10);
        }
    };
    std::thread::scope(|scope| {
        let _stop = SetOnDrop(&done);
        // Two keep their connection throughout, and two make a new one for each write.
        for (count, reconnects) in writes.iter().zip([false, false, true, true]) {
            let (done, mut client) = (&done, log_in());
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    client.run("CMS.INCRBY writes all 1");
                    count.fetch_add(1, Relaxed);
                    if reconnects {
                        client = log_in();
                    }
                }
            });
        }
        await_writes();
        // Half of a replacement: the key is not the certificate's, and the file is still empty.
        std::fs::write(dir.join("cert.pem"), new.0.pem()).unwrap();
        set_passwords("");
        hang_up(&mut server, "keeping the old passwords");
        await_writes();
        assert!(is_served(&old) && !accepts("new-secret"));

        new.install(dir);
        set_passwords("new-secret\nalso: old-secret\n");
        hang_up(&mut server, "reloaded the passwords");
        await_writes();
        assert!(is_served(&new));
        *password.write().unwrap() = "new-secret";

        set_passwords("new-secret\n");
        hang_up(&mut server, "reloaded the passwords");
        await_writes();
        assert!(!accepts("old-secret"));
    });
    let total: usize = writes.iter().map(|count| count.load(Relaxed)).sum();
    assert_eq!(log_in().say("CMS.QUERY writes all"), format!("[:{total}]"));
    assert!(!server.logged.concat().contains("-secret"));
}

#[test]
fn a_client_needs_a_certificate_from_the_present_authority() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, [ours, other]) = (dir.path(), ["ours", "other"].map(Identity::authority));
    ours.issue().install(dir);
    std::fs::write(dir.join("ca.pem"), ours.0.pem()).unwrap();
    let mut server = Running::start(nigh(dir, SERVE).args(["--tls-client-ca", "ca.pem"]));
    let (port, identities) = (server.port, [None, Some(ours.issue()), Some(other.issue())]);
    let admitted = || {
        identities.each_ref().map(|own| {
            let mut client = ours.connect(port, own.as_ref());
            client.0.get_mut().write_all(&frame(&["PING"])).is_ok()
                && Reply::read(&mut client.0).is_some()
        })
    };
    assert_eq!(admitted(), [false, true, false]);
    std::fs::write(dir.join("ca.pem"), "").unwrap();
    hang_up(&mut server, "keeping the old certificate");
    assert_eq!(admitted(), [false, true, false]);
    std::fs::write(dir.join("ca.pem"), other.0.pem()).unwrap();
    hang_up(&mut server, "reloaded the certificate");
    assert_eq!(admitted(), [false, false, true]);
}
