// The families of ops that fill the table. Each has a file of its name.
#pragma once

namespace ingot::paddle {

class OperatorTable;

void addArithmetic(OperatorTable &table);
void addLayers(OperatorTable &table);
void addShapes(OperatorTable &table);

} // namespace ingot::paddle
