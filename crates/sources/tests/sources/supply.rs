use std::fs::File;

use jiff::Timestamp;
use weir_core::{Item, Supply};
use weir_sources::{Feed, validate_supply};

use crate::workspace::{Workspace, at, shell};

#[track_caller]
fn listed(supply: Supply) -> (Timestamp, Vec<Item>) {
    match supply {
        Supply::Listed { produced_at, items } => (produced_at, items),
        other => panic!("{other:?}"),
    }
}

fn items(content: impl AsRef<[u8]>) -> Vec<Item> {
    let workspace = Workspace::new();
    assert_eq!(validate_supply(content.as_ref()), Ok(()));
    listed(workspace.feed("feed", content).supply(&workspace.cx, None).0).1
}

fn item(id: &str, title: &str, body: &str, points: f64) -> Item {
    Item { id: id.into(), title: title.into(), body: body.into(), points }
}

#[test]
fn ids_may_be_numbers_and_a_repeated_one_counts_once() {
    let list = r#"[{"id": 12345678901234567890, "title": "A", "body": "B", "points": 1.5, "url": 1},
        {"id": "x", "title": null, "points": "2"}, {"id": "x", "title": "Again"}]"#;
    assert_eq!(
        items(format!("\u{feff}{list}")),
        [item("12345678901234567890", "A", "B", 1.5), item("x", "x", "", 2.0)]
    );
}

#[test]
fn a_supply_is_as_old_as_it_says_or_as_its_file() {
    let workspace = Workspace::new();
    let written = at("2026-05-01T08:00:00Z");
    let cases = [
        (r#"{"produced_at": "2026-06-01T11:00:00+02:00", "items": []}"#, at("2026-06-01T09:00:00Z")),
        (r#"{"produced_at": 1780304400, "items": []}"#, at("2026-06-01T09:00:00Z")),
        (r#"{"items": []}"#, written),
        (r#"{"produced_at": "2999-01-01T00:00:00Z", "items": []}"#, written),
        ("[]", written),
    ];
    for (text, produced_at) in cases {
        let feed = workspace.feed("feed", text);
        File::open(workspace.path("feed")).unwrap().set_modified(written.try_into().unwrap()).unwrap();
        assert_eq!(listed(feed.supply(&workspace.cx, None).0).0, produced_at, "{text}");
    }
}

#[test]
fn a_commands_list_is_as_old_as_its_last_change() {
    let workspace = Workspace::new();
    let (cx, feed) = (&workspace.cx, shell("cat list", 0));
    let produced_at = |list| listed(feed.supply(&workspace.write("list", list).cx, None).0).0;
    let first = produced_at(r#"[{"id": 1}]"#);
    std::fs::remove_file(workspace.path("list")).unwrap();
    assert!(matches!(feed.supply(cx, None).0, Supply::Unreadable { .. }));
    feed.forget(cx);
    assert_eq!(produced_at(r#"[{"id": 1}]"#), first);
    assert!(produced_at(r#"[{"id": 2}]"#) > first);
}

#[test]
fn a_supply_that_cannot_be_read_is_never_empty() {
    let workspace = Workspace::new();
    let missing = Feed::Path("feed".into()).supply(&workspace.cx, None).0;
    assert_eq!(missing, Supply::Missing { why: "feed: does not exist".into() });
    let cases = [
        ("", "is empty"),
        ("{}", "missing field `items`"),
        ("[{\"id\": 1},\n{\"id\"", "feed:2: invalid JSON"),
        ("[\n{\"body\": \"B\"}]", "feed:2: an item has neither an `id` nor a `title`"),
        (r#"[{"id": 1, "points": "NaN"}]"#, "`NaN`"),
        (r#"{"produced_at": "today", "items": []}"#, "`today`"),
        ("<html><body>Sign in</body></html>", "neither RSS nor Atom"),
        ("<rss version=\"2.0\"><channel><item><title>Cut", "invalid feed"),
    ];
    for (text, cause) in cases {
        let supply = workspace.feed("feed", text).supply(&workspace.cx, None).0;
        assert!(matches!(&supply, Supply::Unreadable { why } if why.contains(cause)), "{supply:?}");
        assert!(validate_supply(text.as_bytes()).is_err());
    }
}

#[test]
fn a_bad_item_is_reported_with_its_line_and_the_others_are_listed() {
    let text = r#"{"produced_at": "2026-06-01T09:00:00Z", "items": [
        {"id": 1, "title": "NaN is \"-Infinity\" \\", "rank": -Infinity},
        {"id": 2, "points": NaN},
        {"id": 3, "points": "many"},
        {"body": "B"},
        null,
        {"id": 4, "points": -1}]}"#;
    let workspace = Workspace::new();
    let (supply, problems) = workspace.feed("feed", text).supply(&workspace.cx, None);
    let items = vec![item("1", r#"NaN is "-Infinity" \"#, "", 0.0), item("4", "4", "", -1.0)];
    assert_eq!(listed(supply), (at("2026-06-01T09:00:00Z"), items));
    assert_eq!(
        problems.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "feed:3: `points` is `NaN`, not a number",
            "feed:4: `points` is `many`, not a number",
            "feed:5: an item has neither an `id` nor a `title`",
            "feed:6: expected a JSON object",
        ]
    );
}

#[test]
fn rss_items_keep_their_ids_with_or_without_a_guid() {
    let rss = |items: &[&str]| {
        format!("<?xml version=\"1.0\"?><rss version=\"2.0\"><channel>{}</channel></rss>", items.concat())
    };
    let tagged = "<item><guid>g1</guid><title>A &amp; B</title><link>https://example.com/a</link>\
                  <description><![CDATA[<p>Text</p>]]></description></item>";
    let one = "<item><title>1.0</title><link>https://example.com/changes</link></item>";
    let two = "<item><title>2.0</title><link>https://example.com/changes</link></item>";
    let first = items(rss(&[tagged, one, "<item/>"]));
    assert_eq!(first[0], item("g1", "A & B", "https://example.com/a\n\n<p>Text</p>", 0.0));
    let second = items(rss(&[two, one]));
    assert_eq!((first.len(), &second[1]), (2, &first[1]));
    assert_ne!(second[0].id, second[1].id);
}

#[test]
fn atom_is_read_in_the_encoding_that_it_declares() {
    let atom = b"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><feed xmlns=\"http://www.w3.org/2005/Atom\">\
        <entry><id>urn:1</id><title>Caf\xe9</title><link href=\"https://example.com/1\"/>\
        <summary>Short</summary></entry></feed>";
    assert_eq!(items(atom), [item("urn:1", "Café", "https://example.com/1\n\nShort", 0.0)]);
}
