//! A reply as z/OS's command server gives it: sets of lines, each led by CSQN205I.

use serde_json::{Value, json};

use crate::{
    admin::{Outcome, Reply, Said},
    model::name::MemberName,
};

/// With RETURN 0, it announces further sets.
const MORE_FOLLOWS: i32 = 4;

/// The items of the response, and whether the command succeeded.
pub(super) fn items(reply: &Reply) -> (Vec<Value>, bool) {
    let codes = match reply.outcome() {
        Outcome::Done => (0, 0),
        Outcome::PassedOver => (4, 0),
        Outcome::SyntaxError => (8, -1),
        Outcome::Failed => (12, 8),
        Outcome::Forbidden => (32, -1),
    };
    let lines = |messages: &[Said]| {
        messages
            .iter()
            .map(|said| line(said, &reply.member))
            .collect::<Vec<_>>()
    };
    let home = &reply.member;
    let speaker = |said: &Said| said.member().cloned();
    let Some((last, answers)) = reply.messages.split_last().filter(|_| {
        reply
            .messages
            .iter()
            .filter_map(speaker)
            .any(|member| member != *home)
    }) else {
        return (vec![set(codes, lines(&reply.messages))], codes.0 == 0);
    };

    let mut items = vec![set(
        (0, MORE_FOLLOWS),
        vec![format!(
            "CSQN137I +{home} command accepted for its CMDSCOPE"
        )],
    )];
    let spoken: Vec<_> = answers
        .iter()
        .filter(|said| said.member().is_some())
        .cloned()
        .collect();
    for answer in spoken.chunk_by(|one, next| one.member() == next.member()) {
        let member = answer[0].member().unwrap_or(home);
        let opening = format!("CSQN121I +{home} command responses from {member}");
        let closing = format!("CSQN122I +{home} command for {member} normal completion");
        let mut item = set(
            (0, MORE_FOLLOWS),
            [vec![opening], lines(answer), vec![closing]].concat(),
        );
        item["sourceQmgr"] = json!(member);
        items.push(item);
    }
    let remarks: Vec<_> = answers
        .iter()
        .filter(|said| said.member().is_none())
        .chain([last])
        .cloned()
        .collect();
    items.push(set(codes, lines(&remarks)));
    (items, codes.0 == 0)
}

fn set((completion, reason): (i32, i32), mut lines: Vec<String>) -> Value {
    lines.insert(
        0,
        format!(
            "CSQN205I   COUNT={:>8}, RETURN={completion:08X}, REASON={reason:08X}",
            lines.len() + 1
        ),
    );
    json!({"completionCode": completion, "reasonCode": reason, "text": lines})
}

/// Every line starts with an id and a command prefix, since clients cut those off by their length.
pub(super) fn line(said: &Said, member: &MemberName) -> String {
    let text = said.parts().join(" ");
    let has_id =
        |word: &str| word.len() >= 7 && (word.starts_with("CSQ") || word.starts_with("IXC"));
    match (said, text.split_once(' ')) {
        (Said::Remark(_), Some((id, rest))) if has_id(id) => format!("{id:8} +{member} {rest}"),
        (Said::Remark(_), Some((first, _))) if first.starts_with("error") => {
            format!("PLXQ002E +{member} {text}")
        }
        (Said::Remark(_), _) => format!("PLXQ001I +{member} {text}"),
        _ => text,
    }
}
