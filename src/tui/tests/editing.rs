use serde_json::json;

use super::bench::{Bench, web};
use crate::actions::action::Action;
use crate::api::params::CANARY_SUBSET;
use crate::tui::console::{Effect, Event};

const PARAMS: &str = "/spec/strategy/canary/trafficRoutings/0/additionalParams";

#[test]
fn a_save_asks_sends_what_was_typed_and_closes_once_stored() {
    let mut bench = Bench::release(80, 24);
    assert_eq!(bench.press("e-2<Ctrl-S>").effects, []);
    let [Effect::Send(proposal)] = &bench.press("y").effects[..] else { panic!("nothing was sent") };
    assert!(matches!(&proposal.action, Action::SetParams { to, .. } if to[CANARY_SUBSET] == "gray-2"));
    bench.shows("additionalParams of web").stored().hides("additionalParams of web").hides("saved");
    bench.changed(PARAMS, json!({CANARY_SUBSET: "gray-2"})).shows("additionalParams saved");
}

#[test]
fn a_bad_value_is_named_as_it_is_typed_and_cannot_be_saved() {
    let mut bench = Bench::release(80, 24);
    bench.press("eX").shows("✗ line 1").shows("DNS label").press("<Ctrl-S>").shows("mend line 1").hides("y yes");
    bench.press("<Backspace>").hides("DNS label");
}

#[test]
fn a_refused_save_keeps_the_text() {
    let mut bench = Bench::release(80, 24);
    bench.press("e-2<Ctrl-S>y").event(Event::Written(web(), Err("the webhook said no".into())));
    bench.shows("the webhook said no").shows("canarySubsetName: gray-2").press("<Ctrl-S>").shows("y yes");
}

#[test]
fn someone_elses_change_withdraws_the_question_keeps_the_text_and_is_named_in_the_next() {
    let mut bench = Bench::release(120, 40);
    bench.press("e-2<Ctrl-S>").changed(PARAMS, json!({CANARY_SUBSET: "gray", "analysis.window": "1m"}));
    bench.hides("y yes").shows("canarySubsetName: gray-2");
    bench.press("<Ctrl-S>").shows("y yes").shows("someone else changed analysis.window");
}

#[test]
fn leaving_asks_only_if_there_is_something_to_lose() {
    let mut bench = Bench::release(80, 24);
    bench.press("e<Esc>").hides("additionalParams of");
    bench
        .press("e-2<Esc>")
        .shows("Discard")
        .press("n")
        .shows("gray-2")
        .press("<Esc>y")
        .hides("gray-2")
        .shows("planned");
}

#[test]
fn tab_completes_a_key_from_any_part_of_it() {
    let mut bench = Bench::release(80, 24);
    bench.press("e<Enter>retr<Tab>").shows("2 istio.virtualService.retries: keep");
    bench.press("<Tab>").shows("3 istio.destinationRule.stableSubsetName: stable");
}

#[test]
fn a_paste_keeps_its_lines_and_a_huge_one_is_refused() {
    let mut bench = Bench::release(80, 24);
    bench
        .press("e")
        .paste("\ranalysis.window: 2m\r\nanalysis.windwo: 3m")
        .shows("line 3: analysis.windwo: unknown key");
    bench.paste(&"z".repeat(1 << 20)).shows("Not pasted").hides("zzz");
}
