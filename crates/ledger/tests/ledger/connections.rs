//! Reaching a PostgreSQL server: TLS, passwords and rights.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use weir_ledger::{Error, Ledger, Result};

use crate::addresses::locate;
use crate::place::{new_fleet, script, server_folder, url};
use crate::steps::claim;

/// The password and the port in a URL of `scripts/postgres`.
fn parts(url: &str) -> (&str, &str) {
    let parts: Vec<&str> = url.split([':', '@', '/']).collect();
    (parts[4], parts[6])
}

fn reach(url: &str, variables: &[(&str, &str)]) -> Result<bool> {
    locate(url, variables, "none")?.exists()
}

/// The server's certificate names `localhost`, and not `127.0.0.1`.
fn reach_as(server: &Path, user: &str, name: &str, query: &str) -> Result<bool> {
    let url = fs::read_to_string(server.join("url")).unwrap();
    let ((password, port), query) = (parts(&url), query.replace('~', server.to_str().unwrap()));
    reach(&format!("postgres://{user}:{password}@{name}:{port}/postgres?hostaddr=127.0.0.1&{query}"), &[])
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn each_sslmode_means_what_it_does_to_libpq() {
    let cases = [
        ("plain_only", "localhost", "sslmode=disable", true),
        ("tls_only", "localhost", "sslmode=disable", false),
        ("plain_only", "localhost", "sslmode=allow", true),
        ("tls_only", "localhost", "sslmode=allow", true),
        ("plain_only", "localhost", "sslmode=prefer", true),
        ("tls_only", "localhost", "", true),
        ("plain_only", "localhost", "sslmode=require", false),
        ("tls_only", "127.0.0.1", "sslmode=require&channel_binding=require", true),
        ("tls_only", "127.0.0.1", "sslmode=require&sslrootcert=~/ca.crt", true),
        ("tls_only", "localhost", "sslmode=require&sslrootcert=~/other-ca.crt", false),
        ("tls_only", "127.0.0.1", "sslmode=verify-ca&sslrootcert=~/ca.crt", true),
        ("tls_only", "localhost", "sslmode=verify-ca&sslrootcert=~/other-ca.crt", false),
        ("tls_only", "localhost", "sslmode=verify-ca&sslrootcert=~/missing.crt", false),
        ("tls_only", "localhost", "sslmode=verify-full&sslrootcert=~/ca.crt", true),
        ("tls_only", "127.0.0.1", "sslmode=verify-full&sslrootcert=~/ca.crt", false),
        ("tls_only", "localhost", "sslmode=verify-full&sslrootcert=~/other-ca.crt", false),
        ("weir", "localhost", "sslrootcert=system", false),
        ("by_certificate", "localhost", "sslmode=require&sslcert=~/client.crt&sslkey=~/client.key", true),
        ("by_certificate", "localhost", "sslmode=require", false),
    ];
    let (server, url) = (server_folder(), url());
    let psql = format!("{}/psql", script(&server, &["bin"]));
    for (user, name, query, expected) in cases {
        let reached = reach_as(&server, user, name, query);
        assert_eq!(reached.is_ok(), expected, "{user}@{name}?{query}: {reached:?}");
        assert!(!reached.is_err_and(|error| error.is_outage()), "waiting would not help {query}");
        let ((password, port), query) = (parts(&url), query.replace('~', server.to_str().unwrap()));
        let url = format!("postgres://{user}:{password}@{name}:{port}/postgres?hostaddr=127.0.0.1&{query}");
        let libpq = std::process::Command::new(&psql)
            .env_clear()
            .env("HOME", &server)
            .args(["-Xwc", "", &url])
            .output();
        // Before version 16, libpq takes `system` for the name of a file.
        assert!(
            libpq.unwrap().status.success() == expected || query.ends_with("system"),
            "libpq differs: {query}"
        );
    }
}

struct OwnServer(PathBuf);

impl Drop for OwnServer {
    fn drop(&mut self) {
        script(&self.0, &["stop"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_self_signed_certificate_can_be_its_own_root_and_no_tls_is_not_taken_for_tls() {
    let server = OwnServer(Path::new(env!("CARGO_TARGET_TMPDIR")).join(new_fleet()));
    let restart_with = |settings: &[&str]| {
        settings
            .iter()
            .for_each(|setting| drop(script(&server.0, &["sql", &format!("ALTER SYSTEM SET {setting}")])));
        script(&server.0, &["crash"]);
    };
    let is_reached = |name, query| reach_as(&server.0, "weir", name, query).is_ok();
    script(&server.0, &["start"]);
    restart_with(&["ssl_cert_file = '../self-signed.crt'", "ssl_key_file = '../self-signed.key'"]);
    assert!(is_reached("localhost", "sslmode=verify-full&sslrootcert=~/self-signed.crt"));
    assert!(!is_reached("127.0.0.1", "sslmode=verify-full&sslrootcert=~/self-signed.crt"));
    assert!(!is_reached("localhost", "sslmode=verify-ca&sslrootcert=~/ca.crt"));
    restart_with(&["ssl = off"]);
    assert!(is_reached("localhost", "sslmode=prefer") && !is_reached("localhost", "sslmode=require"));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn the_password_comes_from_the_url_the_variable_or_the_file() {
    let (url, home) = (url(), tempfile::tempdir().unwrap());
    let ((password, port), file) = (parts(&url), home.path().join(".pgpass"));
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", port),
        ("PGUSER", "weir"),
        ("PGDATABASE", "postgres"),
        ("HOME", home.path().to_str().unwrap()),
    ];
    let with = |url, password| reach(url, &[&variables[..], &[("PGPASSWORD", password)]].concat());
    assert!(matches!(with("postgres://", ""), Err(Error::Database { .. })));
    assert!(with("postgres://", password).is_ok() && with(&url, "wrong").is_ok());
    let lines = format!(
        "# *:*:*:*:no\n*:1:*:*:no\n\\*:*:*:*:no\n127.0.0.1:{port}:*:we\\ir:\\{password}\r\n*:*:*:*:no\n"
    );
    fs::write(&file, lines).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    with("postgres://", "").unwrap();
    assert!(with("postgres://", "wrong").unwrap_err().to_string().contains("password authentication failed"));
    fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    with("postgres://", "").unwrap_err();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_silent_host_is_given_up_on_and_the_next_is_tried() {
    let (silent, url) = (TcpListener::bind("127.0.0.1:0").unwrap(), url());
    let silent = silent.local_addr().unwrap();
    let error = reach(&format!("postgres://weir@{silent}?connect_timeout=1"), &[]).unwrap_err();
    assert!(error.is_outage() && error.to_string().contains("no answer"), "{error}");
    reach(&format!("{}?connect_timeout=4", url.replace('@', &format!("@{silent},"))), &[]).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_role_needs_no_more_than_a_schema_of_its_own() {
    let fleet = new_fleet();
    let location = locate(&url().replace("//weir", "//limited"), &[], &fleet).unwrap();
    assert!(Ledger::open(&location).is_err_and(|error| error.to_string().contains("permission denied")));
    script(&server_folder(), &["sql", &format!("CREATE SCHEMA weir_{fleet} AUTHORIZATION limited")]);
    claim(&mut Ledger::open(&location).unwrap(), "one");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_connection_that_died_while_idle_is_replaced_without_a_word() {
    let fleet = new_fleet();
    let mut ledger = Ledger::open(&locate(&url(), &[("PGAPPNAME", &fleet)], &fleet).unwrap()).unwrap();
    claim(&mut ledger, "one");
    let sql =
        format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{fleet}'");
    assert_eq!(script(&server_folder(), &["sql", &sql]), "t");
    claim(&mut ledger, "two");
}
