//! Data folders that earlier versions have written. Each was left by a kill, so it has a journal as well as a snapshot, and has had its keys taken out.

use crate::support::assert_says;

use crate::support::server::Server;

#[test]
fn a_data_folder_of_format_1_opens_whole() {
    let mut server = Server::start();
    server.stop("TERM");
    std::fs::remove_dir_all(server.path("data")).unwrap();
    let archive = flate2::read::GzDecoder::new(&include_bytes!("../formats/1.tar.gz")[..]);
    tar::Archive::new(archive).unpack(server.root.path()).unwrap();
    server.launch("");

    assert_eq!(server.json("verify demo")["commits"], 2);
    assert_says(&server.ft("why demo a.txt:1").ok(), &["Say two", "al"]);
    assert_says(&server.ft("intent list demo").ok(), &["done", "held", "open"]);
    assert_says(&server.ft("rule list demo").ok(), &["100"]);
    assert_says(&server.ft("token list demo").ok(), &["al", "until"]);
    assert_says(&server.ft("review demo --approve p3").ok(), &["landed"]);
    assert_eq!(["a.txt", "b.txt", "deploy"].map(|path| server.trunk().text(path)), ["two\n", "b\n", "d\n"]);
}
