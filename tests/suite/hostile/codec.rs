//! Whatever the wire's parsers accept, they must read back the same once it is written.

use warren::wire::{ContentHeader, Frame, Method, Properties, RawTable};

pub fn decode(bytes: &[u8]) {
    let frame = Frame::parse(bytes, 4096).ok().flatten();
    let payload = frame.map_or(bytes, |frame| frame.payload);
    if let Ok(method) = Method::decode(payload) {
        let (mut written, mut again) = (Vec::new(), Vec::new());
        method.write(1, &mut written);
        Method::decode(&written[7..written.len() - 1])
            .unwrap()
            .write(1, &mut again);
        assert_eq!(written, again);
    }
    let properties = ContentHeader::decode(payload).map_or(payload, |header| header.properties);
    if let Ok(properties) = Properties::decode(properties) {
        assert_eq!(Properties::decode(&properties.to_bytes()), Ok(properties));
        properties.fields();
    }
    if let Ok(raw) = RawTable::parse(payload) {
        let written = raw.to_table().to_bytes();
        assert_eq!(
            RawTable::parse(&written).unwrap().to_table().to_bytes(),
            written
        );
    }
}
