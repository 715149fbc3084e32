//! The codec, beside an independent one.

use amq_protocol::frame::{AMQPFrame, gen_frame, parse_frame};
use proptest::prelude::*;
use warren::wire::{Frame, Method, Properties, RawTable, Table, Value, write_content};

fn theirs(bytes: &[u8]) -> AMQPFrame {
    let (rest, frame) = parse_frame(bytes).expect("amq-protocol reads what Warren wrote");
    assert!(rest.is_empty());
    frame
}

fn rewritten(frame: &AMQPFrame) -> Vec<u8> {
    gen_frame(frame)(Vec::new().into()).unwrap().into_inner().0
}

/// For each method, a payload with every field zero or empty.
fn blank_payloads() -> Vec<Vec<u8>> {
    let ids = (0..=90).flat_map(|class| (0..=120).map(move |method| [0, class, 0, method]));
    let blank = |ids: [u8; 4]| {
        (0..24)
            .map(|len| [&ids[..], &vec![0; len]].concat())
            .find(|payload| Method::decode(payload).is_ok())
    };
    ids.filter_map(blank).collect()
}

#[test]
fn every_field_of_every_method_is_where_another_codec_finds_it() {
    let blanks = blank_payloads();
    assert_eq!(blanks.len(), 66);
    let mut compared = 0;
    for blank in blanks {
        let changes: [&[u8]; 6] = [&[1], &[2], &[4], &[8], &[16], b"\x02hi"];
        for (at, change) in (4..blank.len()).flat_map(|at| changes.map(|change| (at, change))) {
            let payload = [&blank[..at], change, &blank[at + 1..]].concat();
            let Ok(method) = Method::decode(&payload) else {
                continue;
            };
            // The other codec leaves out fields that the specification has retired.
            if matches!(method, Method::AccessRequestOk { .. }) {
                continue;
            }
            let mut bytes = Vec::new();
            method.write(7, &mut bytes);
            assert_eq!(
                Method::decode(Frame::parse(&bytes, 4096).unwrap().unwrap().payload).as_ref(),
                Ok(&method)
            );
            let seen = format!("{:?}", theirs(&bytes));
            for (name, value) in method.fields() {
                let name = match name {
                    "no_wait" => "nowait",
                    "vhost" => "virtual_host",
                    "prefetch_size" | "capabilities" | "insist" => continue,
                    name => name,
                };
                let expected = match value {
                    Value::Text(text)
                        if text == b"hi" && seen.contains(&format!("{name}: Short")) =>
                    {
                        format!("{name}: ShortString(\"hi\")")
                    }
                    Value::Text(_) | Value::Table(_) => format!("{name}: "),
                    value => format!("{name}: {value}"),
                };
                assert!(seen.contains(&expected), "{expected} is not in {seen}");
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 2757);
}

fn tables() -> impl Strategy<Value = Table> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        any::<i8>().prop_map(Value::I8),
        any::<u8>().prop_map(Value::U8),
        any::<i16>().prop_map(Value::I16),
        any::<u16>().prop_map(Value::U16),
        any::<i32>().prop_map(Value::I32),
        any::<u32>().prop_map(Value::U32),
        any::<i64>().prop_map(Value::I64),
        (-1e9f32..1e9).prop_map(Value::F32),
        (-1e9..1e9).prop_map(Value::F64),
        any::<(u8, u32)>().prop_map(|(scale, digits)| Value::Decimal { scale, digits }),
        any::<Vec<u8>>().prop_map(Value::Text),
        any::<Vec<u8>>().prop_map(Value::Bytes),
        any::<u64>().prop_map(Value::Timestamp),
        Just(Value::Void),
    ];
    // Sorted, which is how the other codec writes them.
    let table = |values| {
        prop::collection::btree_map("[a-c兔]{0,3}", values, 0..4).prop_map(Table::from_iter)
    };
    table(
        leaf.prop_recursive(3, 12, 3, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Array),
                table(inner).prop_map(Value::Table)
            ]
        })
        .boxed(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn properties_and_tables_survive_another_codec(table in tables(), present in any::<[bool; 5]>()) {
        let entries = table.to_bytes();
        let headers = RawTable::parse(&entries).unwrap();
        prop_assert_eq!(&headers.to_table(), &table);
        for (name, value) in table.iter() {
            prop_assert_eq!(headers.get(name), Some(value.clone()));
        }
        let properties = Properties {
            headers: Some(headers),
            content_type: present[0].then_some(&b"text/plain"[..]),
            priority: present[1].then_some(3),
            expiration: present[2].then_some(&b"60"[..]),
            timestamp: present[3].then_some(1 << 40),
            cluster_id: present[4].then_some(&b""[..]),
            ..Properties::default()
        };
        let (encoded, mut frame) = (properties.to_bytes(), Vec::new());
        prop_assert_eq!(Properties::decode(&encoded), Ok(properties));
        write_content(&mut frame, 1, &encoded, b"", 131_072);
        prop_assert_eq!(rewritten(&theirs(&frame)), frame);
    }
}
