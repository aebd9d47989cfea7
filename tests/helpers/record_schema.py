"""Reads SageMaker's recordio with Google's protobuf, by the field numbers and types of the published schema."""

import struct

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def _record_class():
    file = descriptor_pb2.FileDescriptorProto(name="record.proto", syntax="proto2")
    record, value = file.message_type.add(name="Record"), file.message_type.add(name="Value")
    value.oneof_decl.add(name="value")
    for name, number, kind in (
        ("float32", 2, _Field.TYPE_FLOAT),
        ("float64", 3, _Field.TYPE_DOUBLE),
        ("int32", 7, _Field.TYPE_INT32),
    ):
        tensor = file.message_type.add(name=f"{name.title()}Tensor")
        for at, (field, type) in enumerate(
            {"values": kind, "keys": _Field.TYPE_UINT64, "shape": _Field.TYPE_UINT64}.items(), 1
        ):
            tensor.field.add(name=field, number=at, type=type, label="LABEL_REPEATED").options.packed = True
        value.field.add(name=f"{name}_tensor", number=number, type="TYPE_MESSAGE", type_name=tensor.name, oneof_index=0)
    for number, name in enumerate(("features", "label"), 1):
        entry = record.nested_type.add(name=f"{name.title()}Entry")
        entry.options.map_entry = True
        entry.field.add(name="key", number=1, type="TYPE_STRING")
        entry.field.add(name="value", number=2, type="TYPE_MESSAGE", type_name="Value")
        record.field.add(name=name, number=number, type="TYPE_MESSAGE", type_name=entry.name, label="LABEL_REPEATED")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Record"))


Record = _record_class()


def read_records(data):
    records, at = [], 0
    while at < len(data):
        magic, length = struct.unpack_from("<II", data, at)
        assert magic == 0xCED7230A
        records.append(Record.FromString(data[at + 8 : at + 8 + length]))
        at += 8 + (length + 3) // 4 * 4
    assert at == len(data)
    return records


def tensor(entries):
    assert list(entries) == ["values"]
    return getattr(entries["values"], entries["values"].WhichOneof("value"))
