//! Binary frames, as clients and workers send them.

use berth_shared::Code;
use berth_shared::frame::{Body, End, Frame, HEADER_BYTES, Theme, View};
use berth_shared::pacing::{Content, Pacer, PacingFrame, Piece, Received};
use berth_shared::terminal::Size;

pub fn check(bytes: &[u8]) {
    check_pacing(bytes);
    match Frame::decode(bytes.to_vec().into()) {
        Ok(frame) => {
            let encoded = frame.encode();
            assert_eq!(encoded[..9], bytes[..9], "its kind, stream or incarnation changed");
            assert_eq!(Frame::is_end(bytes), matches!(frame.body, Body::End(_)));
            // The details of an error are any JSON, whose numbers need not come back bit for bit.
            if !matches!(frame.body, Body::End(End::Refused { .. })) {
                assert_eq!(Frame::decode(encoded.into()), Ok(frame));
            }
        }
        Err(error) => assert_eq!(error.code, Code::InvalidRequest),
    }
}

/// Gives the bytes to a server that already has the first piece of a text.
fn check_pacing(bytes: &[u8]) {
    let pacer = Pacer::<()>::server();
    pacer.receive(piece(0, "first ").into()).unwrap();
    match pacer.receive(bytes.to_vec().into()) {
        Ok(Received::Nothing) => assert!(pacer.progress().done < pacer.progress().total),
        Ok(Received::Text(text)) => assert!(text.as_bytes().ends_with(&bytes[HEADER_BYTES..])),
        Ok(Received::Frame(frame)) => assert_eq!(frame, bytes),
        Err(error) => assert!(
            [Code::InvalidRequest, Code::ParseError, Code::LimitReached].contains(&error.code)
        ),
    }
}

fn piece(offset: u64, data: &'static str) -> Vec<u8> {
    PacingFrame::Piece(Piece {
        content: Content::Text,
        number: 3,
        total: 10,
        offset,
        data: data.into(),
    })
    .encode()
}

pub fn samples() -> Vec<Vec<u8>> {
    let (size, grey) = (Size::DEFAULT, [128; 3]);
    let theme =
        Theme { foreground: grey, background: grey, cursor: grey, palette: Some([grey; 16]) };
    let bodies = [
        Body::Output { offset: u64::MAX - 6, data: "output".into() },
        Body::SnapshotBegin { offset: 7, size, history: true },
        Body::SnapshotData("\x1b[H".into()),
        Body::SnapshotEnd,
        Body::Resized { offset: 7, size },
        Body::InputAck { seq: 1 },
        Body::EchoAck { seq: 1, password_prompt: true },
        Body::End(End::Ended),
        Body::End(End::Refused { error: berth_shared::Error::invalid("no").with("pids", [1]) }),
        Body::Input { seq: 0, data: "ls\r".into() },
        Body::Credit { consumed: 4096 },
        Body::View(View { cols: 80, rows: 24, claim: true, theme: Some(theme), predicts: true }),
        Body::Detach,
    ];
    let frames = bodies.map(|body| Frame { stream: 3, incarnation: 1, body }.encode());
    let pacing = [piece(6, "la"), piece(6, "last"), PacingFrame::Ack { received: 4096 }.encode()];
    frames.into_iter().chain(pacing).collect()
}
