use opentelemetry_proto::tonic::logs::v1::{LogsData, ResourceLogs};

use super::*;

async fn append(journal: &Journal, n: u64) -> Result<(), AppendError> {
    let resource = ResourceLogs { schema_url: format!("request {n}"), ..Default::default() };
    let request = Request::Logs(LogsData { resource_logs: vec![resource] });
    let protobuf = request.to_protobuf();
    let entry = Entry { request, arrived: Time(n), imported: false, bytes: protobuf.len() };
    journal.append(Record::new(&entry, &protobuf).unwrap(), None).await
}

fn drain(reader: &mut Reader) -> Vec<u64> {
    std::iter::from_fn(|| reader.next_entry().unwrap()).map(|entry| entry.arrived.0).collect()
}

fn open(folder: &Path) -> Journal {
    Journal::open(folder, 1 << 20, Position::default()).unwrap()
}

#[tokio::test]
async fn reading_resumes_from_a_position_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let journal = open(folder.path());
    append(&journal, 1).await.unwrap();
    let mut reader = journal.reader(Position::default());
    assert_eq!(drain(&mut reader), [1]);
    append(&journal, 2).await.unwrap();

    let journal = open(folder.path());
    append(&journal, 3).await.unwrap();
    assert_eq!(drain(&mut journal.reader(reader.position())), [2, 3]);
}

#[tokio::test]
async fn a_full_journal_refuses_until_it_is_released() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(folder.path(), 400, Position::default()).unwrap();
    let mut accepted = Vec::new();
    while append(&journal, accepted.len() as u64).await.is_ok() {
        accepted.push(accepted.len() as u64);
    }
    journal.seal().await;
    let mut reader = journal.reader(Position::default());
    assert_eq!(drain(&mut reader), accepted);
    journal.release(reader.position()).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    append(&journal, 99).await.unwrap();
    assert_eq!(drain(&mut reader), [99]);
}

#[tokio::test]
async fn damage_at_any_byte_costs_at_most_one_record() {
    let folder = tempfile::tempdir().unwrap();
    let journal = open(folder.path());
    for n in 0..3 {
        append(&journal, n).await.unwrap();
    }
    let path = journal.shared.path(1);
    let whole = fs::read(&path).unwrap();
    let header = record::SEGMENT_HEADER.len();
    let record_bytes = (whole.len() - header) / 3;
    for at in header..whole.len() {
        let hit = ((at - header) / record_bytes) as u64;
        let mut flipped = whole.clone();
        flipped[at] ^= 0x55;
        fs::write(&path, flipped).unwrap();
        let survivors: Vec<u64> = (0..3).filter(|n| *n != hit).collect();
        assert_eq!(drain(&mut open(folder.path()).reader(Position::default())), survivors);

        fs::write(&path, &whole[..at]).unwrap();
        assert_eq!(
            drain(&mut open(folder.path()).reader(Position::default())),
            Vec::from_iter(0..hit)
        );
    }
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("1.journal"), "spanwarden journal 2\n").unwrap();
    let error = Journal::open(folder.path(), 1 << 20, Position::default()).err().unwrap();
    assert!(format!("{error:#}").contains("newer Spanwarden"));
}
