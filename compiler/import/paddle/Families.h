// The families of ops that fill the table. Each has a file of its name.
#pragma once

namespace ingot::paddle {

class OperatorTable;

void addActivations(OperatorTable &table);
void addAnchors(OperatorTable &table);
void addArithmetic(OperatorTable &table);
void addComplex(OperatorTable &table);
void addControl(OperatorTable &table);
void addCreation(OperatorTable &table);
void addDetection(OperatorTable &table);
void addGathers(OperatorTable &table);
void addLayers(OperatorTable &table);
void addOrdering(OperatorTable &table);
void addProducts(OperatorTable &table);
void addQuantization(OperatorTable &table);
void addReductions(OperatorTable &table);
void addResizing(OperatorTable &table);
void addSampling(OperatorTable &table);
void addSequences(OperatorTable &table);
void addShapes(OperatorTable &table);
void addShuffles(OperatorTable &table);
void addSlices(OperatorTable &table);
void addSuppression(OperatorTable &table);
void addWindows(OperatorTable &table);

} // namespace ingot::paddle
