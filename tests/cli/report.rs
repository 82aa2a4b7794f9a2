use crate::support::Desk;

const NAME: &str = "=1+<script>&amp;";
const HOSTILE: &str = r#"
run = { duration = "3s", detail = "windows" }
flows."=1+<script>&amp;" = { queue = "Q", persistent = true, rate = 5, servers = 1, history = 100 }
flows.quotes = { queue = "R", rate = 5, servers = 1 }
layouts."</svg><b>" = { structures.APP1.recover = true, queues = { Q.cfstruct = "APP1", R.cfstruct = "APP1" } }
events = [{ at = "1s", fail = "structures" }]
"#;
const COMMANDS: [&str; 5] = [
    "compare x.toml --profile z16",
    "sweep x.toml --profile z16 --vary flows.*.size=1KiB,60KiB --vary group.other_log=0B/s,50MB/s --out grid",
    "size x.toml --outage 1h",
    "backup-plan x.toml --target 1m",
    "advise x.toml",
];

#[test]
fn every_report_has_charts_and_inputs_and_keeps_names_as_text() {
    let desk = Desk::with(&[("x.toml", HOSTILE)]);
    for command in COMMANDS {
        let sheet = desk
            .run(&format!("{command} --report r.html --format csv"))
            .shows(0, &[])
            .out;
        assert!(!sheet.contains(&format!(",{NAME}")), "{sheet}");
        let page = desk.read("r.html");
        assert!(
            !page.contains("<script") && !page.contains("</svg><b>") && !page.contains("href"),
            "{command}"
        );
        for part in [
            "<figure>",
            "<h2>Inputs</h2>",
            "<h2>Notes and assumptions</h2>",
            "z16",
            "=1+&lt;script&gt;&amp;amp;",
        ] {
            assert!(page.contains(part), "{command} lacks {part}");
        }
    }
}

#[test]
fn a_comparison_leads_with_its_answer_and_its_outages() {
    let desk = Desk::with(&[("x.toml", HOSTILE)]);
    desk.run("compare x.toml --profile ideal --report r.html")
        .shows(0, &[]);
    let page = desk.read("r.html");
    let places =
        ["<h2>Answer</h2>", "Outage by flow", "<h2>Flows"].map(|part| page.find(part).unwrap());
    assert!(places.is_sorted() && page.contains("Throughput of quotes"));
}

#[test]
fn a_saved_result_renders_as_it_first_did() {
    let desk = Desk::with(&[("x.toml", HOSTILE)]);
    for command in COMMANDS {
        let json = desk
            .run(&format!("{command} --format json --report first.html"))
            .out;
        let as_powershell_saves = format!("\u{feff}{json}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        desk.write("saved.json", as_powershell_saves);
        assert_eq!(
            desk.run("report saved.json --report again.html")
                .shows(0, &[])
                .out,
            desk.run(command).out
        );
        assert!(
            desk.read("first.html") == desk.read("again.html"),
            "{command}"
        );
        desk.write("cut.json", &json[..json.len() / 2]);
        desk.run("report cut.json").shows(2, &["cut short"]);
    }
}

#[test]
fn a_report_never_takes_the_place_of_an_input() {
    let desk = Desk::with(&[("x.toml", HOSTILE)]);
    desk.run("compare x.toml --report x.toml")
        .shows(2, &["ends in .html"]);
    desk.run("compare x.toml --report nowhere/r.html")
        .shows(2, &["no such directory"]);
    desk.run("report x.toml").shows(2, &["not a saved result"]);
    assert_eq!(desk.read("x.toml"), HOSTILE);
}
