// Labels files with numbers in their lines. Each case holds the text, the model's class count or null, and the expected
// names or a part of the expected error.
#pragma once

namespace gsttorch::test {

inline constexpr const char* kLabelsCases = R"json([
["0  walker\n1  van\n", 2, ["walker", "van"]],
["0 walker\r\n1 delivery van\r\n\r\n", 2, ["walker", "delivery van"]],
["\ufeff0: walker\r1: van", null, ["walker", "van"]],
["0,walker\n1,\"van, white\"", 2, ["walker", "van, white"]],
["\"id\";\"name\"\n\"0\";\"walker\"\n\"1\";\"van\"", 2, ["walker", "van"]],
["# Classes\n0\twalker\n\n1\tvan", 2, ["walker", "van"]],
["0\u00a0walker\n1\uff1avan", 2, ["walker", "van"]],
["1. walker\n2. van", 2, ["walker", "van"]],
["1 walker\n2 van", 2, ["walker", "van"]],
["1) walker\n2) van", 3, ["0", "walker", "van"]],
["001 - walker\n000 - van", 2, ["van", "walker"]],
["0 walker\n3 van", 4, ["walker", "1", "2", "van"]],
["0 walker\n3 van", null, ["walker", "1", "2", "van"]],
["1 walker\n3 van", 4, ["0", "walker", "2", "van"]],
["0=walker\n1=\n2=van", 3, ["walker", "1", "van"]],
["walker,0\nvan,1", 2, ["walker", "van"]],
["name,id\nwalker,1\n7 up,0", 2, ["7 up", "walker"]],
["id,name,\n0,walker,\n1,van,\n,,", 2, ["walker", "van"]],
["0 person", 1, ["person"]],
["0  7 up\n1  50 km/h", 2, ["7 up", "50 km/h"]],
["0,7 up\n1,50 km/h", 2, ["7 up", "50 km/h"]],
["0 a\n1 N/A\n2 b\n3 c\n4 d\n5 N/A\n6 e\n7 f\n8 g\n9 h", 10, ["a", "N/A", "b", "c", "d", "N/A", "e", "f", "g", "h"]],
["names:\n  1: walker\n  2: van", 2, ["walker", "van"]],

["7 up\n50 km/h", 2, ["7 up", "50 km/h"]],
["7 up\n50 km/h", null, ["7 up", "50 km/h"]],
["30\u00a0km/h\n50\u00a0km/h", 2, ["30\u00a0km/h", "50\u00a0km/h"]],
["7 up", 1, ["7 up"]],
["1 euro\n2 euro", 2, ["1 euro", "2 euro"]],
["1 euro\n2 euros\ncoin", 3, ["1 euro", "2 euros", "coin"]],
["1 cent\n2 cents\n1 euro", 3, ["1 cent", "2 cents", "1 euro"]],
["0 km/h\n30 km/h\n50 km/h", 3, ["0 km/h", "30 km/h", "50 km/h"]],
["1\n0\n2", 3, ["1", "0", "2"]],
["0.33 l\n1.5 l", 2, ["0.33 l", "1.5 l"]],
["16:9\n4:3", 2, ["16:9", "4:3"]],
["3-way\n2nd\nkind 0", 3, ["3-way", "2nd", "kind 0"]],
["#1\n#2", 2, ["#1", "#2"]],

["1: walker\n2: van", null, "from 1 to 2, but the model does not say how many classes"],
["0: walker\n1: van", 80, "from 0 to 1, but the model has 80 classes"],
["1: walker\n3: van", 2, "from 1 to 3, but the model has 2 classes"],
["0: walker\n999999999: van", null, "from 0 to 999999999"],
["0: walker\n1: van\n1: bus", 3, "repeats an id on line 3"],
["0 walker\n1 van\n1 bus", 3, "repeats an id on line 3"],
["0  walker\nvan\n2  bus", 3, "none on line 2"],
["0,walker,red\n1,van,blue", 2, "more than an id and a name on line 1"],
["0 fingers\n1 finger\n2 fingers", 3, "may be an id or a part of the name"],
["1 euro\n3 pounds", 2, "may be an id or a part of the name"]
])json";

}  // namespace gsttorch::test
