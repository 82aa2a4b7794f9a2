//! The functions that programs call. No panic gets past one.

use std::panic::{self, AssertUnwindSafe};

use super::{
    attributes::{self, Arrays},
    callbacks, connect,
    constants::{MQCC_OK, MQRC_FUNCTION_NOT_SUPPORTED, MQRC_NONE, MQRC_UNEXPECTED_ERROR},
    control,
    get::{self, Buffer},
    headers,
    memory::{ByValue, Pointer},
    message_handles, objects,
    outcome::{Codes, Outcome},
    properties::{self, Subject, Value},
    put::{self, Message},
};

type Long = ByValue<i32>;
type LongLong = ByValue<i64>;

/// With nowhere to put its codes, a call does nothing, since its caller could not learn what it had done.
fn answer(completion: Pointer, reason: Pointer, call: impl FnOnce() -> Outcome) {
    if completion.is_null() || reason.is_null() {
        return;
    }
    let outcome =
        panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(MQRC_UNEXPECTED_ERROR.into()));
    let codes = outcome.err().unwrap_or(Codes {
        completion: MQCC_OK,
        reason: MQRC_NONE,
    });
    let _ = completion.write(codes.completion, MQRC_NONE);
    let _ = reason.write(codes.reason, MQRC_NONE);
}

fn unsupported() -> Outcome {
    Err(MQRC_FUNCTION_NOT_SUPPORTED.into())
}

/// Each takes its completion code and its reason last. What it returns becomes COBOL's RETURN-CODE.
macro_rules! exports {
    ($($name:ident($($argument:tt: $type:ty),*) => $call:expr;)*) => {$(
        // SAFETY: the name is the MQI's, and a process has only one library that defines it.
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type,)* completion: Pointer, reason: Pointer) -> i32 {
            answer(completion, reason, || $call);
            0
        }
    )*};
}

exports! {
    MQCONN(manager: Pointer, handle: Pointer) => connect::connect(manager, handle);
    MQCONNX(manager: Pointer, options: Pointer, handle: Pointer) => connect::connect_with(manager, options, handle);
    MQDISC(handle: Pointer) => connect::disconnect(handle);
    MQCMIT(connection: Long) => connect::commit(connection.get());
    MQBACK(connection: Long) => connect::back_out(connection.get());
    MQSTAT(connection: Long, kind: Long, status: Pointer) => connect::status(connection.get(), kind.get(), status);

    MQOPEN(connection: Long, object: Pointer, options: Long, handle: Pointer) =>
        objects::open(connection.get(), object, options.get(), handle);
    MQCLOSE(connection: Long, handle: Pointer, options: Long) =>
        objects::close(connection.get(), handle, options.get());

    MQPUT(connection: Long, handle: Long, descriptor: Pointer, options: Pointer, length: Long, data: Pointer) =>
        put::put(connection.get(), handle.get(), Message { descriptor, options, length: length.get(), data });
    MQPUT1(connection: Long, object: Pointer, descriptor: Pointer, options: Pointer, length: Long, data: Pointer) =>
        put::put_one(connection.get(), object, Message { descriptor, options, length: length.get(), data });
    MQGET(
        connection: Long, handle: Long, descriptor: Pointer, options: Pointer,
        length: Long, data: Pointer, data_length: Pointer
    ) => get::get(connection.get(), handle.get(), descriptor, options, buffer(length, data, data_length));

    MQINQ(
        connection: Long, handle: Long, selector_count: Long, selectors: Pointer,
        number_count: Long, numbers: Pointer, character_count: Long, characters: Pointer
    ) => attributes::inquire(
        connection.get(),
        handle.get(),
        arrays([selector_count, number_count, character_count], [selectors, numbers, characters]),
    );
    MQSET(
        connection: Long, handle: Long, selector_count: Long, selectors: Pointer,
        number_count: Long, numbers: Pointer, character_count: Long, characters: Pointer
    ) => attributes::set(
        connection.get(),
        handle.get(),
        arrays([selector_count, number_count, character_count], [selectors, numbers, characters]),
    );

    MQCB(connection: Long, operation: Long, callback: Pointer, handle: Long, descriptor: Pointer, options: Pointer) =>
        callbacks::manage(connection.get(), operation.get(), callback, handle.get(), descriptor, options);
    MQCTL(connection: Long, operation: Long, options: Pointer) =>
        control::control(connection.get(), operation.get(), options);

    MQCRTMH(connection: Long, options: Pointer, handle: Pointer) =>
        message_handles::create(connection.get(), options, handle);
    MQDLTMH(connection: Long, handle: Pointer, options: Pointer) =>
        message_handles::delete(connection.get(), handle, options);
    MQSETMP(
        connection: Long, handle: LongLong, options: Pointer, name: Pointer, descriptor: Pointer,
        kind: Long, length: Long, value: Pointer
    ) => properties::set(subject(connection, handle, options, name), descriptor, kind.get(), length.get(), value);
    MQINQMP(
        connection: Long, handle: LongLong, options: Pointer, name: Pointer, descriptor: Pointer,
        kind: Pointer, length: Long, data: Pointer, data_length: Pointer
    ) => properties::inquire(
        subject(connection, handle, options, name),
        descriptor,
        Value { kind, length: length.get(), data, data_length },
    );
    MQDLTMP(connection: Long, handle: LongLong, options: Pointer, name: Pointer) =>
        properties::delete(subject(connection, handle, options, name));

    MQBUFMH(
        connection: Long, handle: LongLong, options: Pointer, descriptor: Pointer,
        length: Long, data: Pointer, data_length: Pointer
    ) => headers::buffer_to_handle(connection.get(), handle.get(), options, descriptor, buffer(length, data, data_length));
    MQMHBUF(
        connection: Long, handle: LongLong, options: Pointer, name: Pointer, descriptor: Pointer,
        length: Long, data: Pointer, data_length: Pointer
    ) => headers::handle_to_buffer(subject(connection, handle, options, name), descriptor, buffer(length, data, data_length));
    MQXCNVC(
        connection: Long, options: Long, source_ccsid: Long, source_length: Long, source: Pointer,
        target_ccsid: Long, length: Long, data: Pointer, data_length: Pointer
    ) => headers::convert_characters(
        connection.get(),
        options.get(),
        [source_ccsid.get(), target_ccsid.get()],
        source_length.get(),
        source,
        buffer(length, data, data_length),
    );

    MQBEGIN(_: Long, _: Pointer) => unsupported();
    MQSUB(_: Long, _: Pointer, _: Pointer, _: Pointer) => unsupported();
    MQSUBRQ(_: Long, _: Long, _: Long, _: Pointer) => unsupported();

    // Of the MQAI, pymqi needs only that these exist.
    mqAddByteString(_: Long, _: Long, _: Long, _: Pointer) => unsupported();
    mqAddInquiry(_: Long, _: Long) => unsupported();
    mqAddInteger(_: Long, _: Long, _: Long) => unsupported();
    mqAddIntegerFilter(_: Long, _: Long, _: Long, _: Long) => unsupported();
    mqAddString(_: Long, _: Long, _: Long, _: Pointer) => unsupported();
    mqAddStringFilter(_: Long, _: Long, _: Long, _: Pointer, _: Long) => unsupported();
    mqCountItems(_: Long, _: Long, _: Pointer) => unsupported();
    mqCreateBag(_: Long, _: Pointer) => unsupported();
    mqDeleteBag(_: Pointer) => unsupported();
    mqExecute(_: Long, _: Long, _: Long, _: Long, _: Long, _: Long, _: Long) => unsupported();
    mqInquireBag(_: Long, _: Long, _: Long, _: Pointer) => unsupported();
    mqInquireByteString(_: Long, _: Long, _: Long, _: Long, _: Pointer, _: Pointer) => unsupported();
    mqInquireInteger(_: Long, _: Long, _: Long, _: Pointer) => unsupported();
    mqInquireItemInfo(_: Long, _: Long, _: Long, _: Pointer, _: Pointer) => unsupported();
    mqInquireString(_: Long, _: Long, _: Long, _: Long, _: Pointer, _: Pointer, _: Pointer) => unsupported();
}

fn buffer(length: Long, data: Pointer, data_length: Pointer) -> Buffer {
    Buffer {
        length: length.get(),
        data,
        data_length,
    }
}

fn subject(connection: Long, handle: LongLong, options: Pointer, name: Pointer) -> Subject {
    Subject {
        connection: connection.get(),
        handle: handle.get(),
        options,
        name,
    }
}

fn arrays(counts: [Long; 3], [selectors, numbers, characters]: [Pointer; 3]) -> Arrays {
    let [selector_count, number_count, character_count] = counts.map(Long::get);
    Arrays {
        selector_count,
        selectors,
        number_count,
        numbers,
        character_count,
        characters,
    }
}
