import ctypes
import sys

extension = ctypes.PyDLL(sys.argv[1])
extension.faulty_type.restype = ctypes.py_object
Faulty = extension.faulty_type(sys.argv[2].encode())
faulty = [Faulty() for _ in range(100)]
kept = [[bytearray(5_000_000)]]
print("done")
