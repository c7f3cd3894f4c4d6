//! Reading a `postgres://` URL.

use weir_ledger::{Address, Location, Result};

use crate::properties::check;

pub fn locate(url: &str, variables: &[(&str, &str)], fleet: &str) -> Result<Location> {
    let variable = |wanted: &str| {
        variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| (*value).to_owned())
    };
    let address = Address::parse(url, variable)?;
    let fleet = address.fleet().unwrap_or(fleet).to_owned();
    Ok(Location::Postgres(address.of_fleet(&fleet)?))
}

#[test]
fn the_url_comes_first_and_variables_fill_its_gaps() {
    let variables = [("PGHOST", "env.test"), ("PGPORT", "6000"), ("PGUSER", "eve"), ("PGPASSWORD", "secret")];
    let cases = [
        ("postgres://", "postgres://eve@env.test:6000/eve?fleet=f"),
        (
            "postgresql://ann:p%40ss@db.test:5433/work?fleet=blue",
            "postgres://ann@db.test:5433/work?fleet=blue",
        ),
        ("postgres://ann:a@b/c:d@db.test/my%20work", "postgres://ann@db.test:6000/my work?fleet=f"),
        ("postgres://[::1]:1,b.test/work", "postgres://eve@[::1]:1,b.test:5432/work?fleet=f"),
        ("postgres:///work?host=/run/pg&user=ann", "postgres://ann@%2Frun%2Fpg:6000/work?fleet=f"),
    ];
    for (url, expected) in cases {
        assert_eq!(locate(url, &variables, "f").unwrap().to_string(), expected);
    }
}

#[test]
fn a_wrong_url_is_refused_with_the_part_that_is_wrong() {
    let cases = [
        ("mysql://db.test/work", "postgres://"),
        ("postgres://db.test:port/work", "the port"),
        ("postgres://db.test?sslmod=require", "sslmode"),
        ("postgres://db.test?sslmode=verify", "verify-full"),
        ("postgres://db.test?sslrootcert=system&sslmode=require", "verify-full"),
        ("postgres://db.test?connect_timeout=5s", "seconds"),
        ("postgres://db.test?fleet=", "`fleet`"),
        ("postgres://db.test?fleet=a;DROP", "`fleet`"),
        ("postgres://a,b,c?port=1,2", "one for each host"),
    ];
    for (url, expected) in cases {
        let refusal = locate(url, &[("PGUSER", "eve")], "f").unwrap_err().to_string();
        assert!(refusal.contains(expected), "{url}: {refusal}");
    }
}

#[test]
fn no_password_shows_however_badly_it_was_escaped() {
    check(2000, ("[@:/?&=#%,\\[\\]a1]{0,4}", "[@:/?&=#%,\\[\\]a1]{0,4}"), |(before, after)| {
        let url = format!("postgres://ann:{before}hunter{after}@db.test/work?sslmode=require");
        let shown = format!("{:?}", locate(&url, &[], "f"));
        assert!(!shown.contains("hunter"), "{url} shows as {shown}");
    });
}
