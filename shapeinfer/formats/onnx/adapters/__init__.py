"""One module a family of ONNX ops. The op table imports them; all of one op stands in one."""
