package prices

// Plan is the stack's settings that decide most of a master's bill.
type Plan struct{ ProberTask, Provisioned bool }

// Bill is a month's bill in whole dollars, by the number of game servers.
type Bill struct{ At20Servers, At100Servers float64 }

// Expected has the bills that make deploy shows. tests/cost checks them against the model.
var Expected = map[Plan]Bill{
	{ProberTask: true, Provisioned: true}:   {8, 11},
	{ProberTask: false, Provisioned: true}:  {2, 5},
	{ProberTask: true, Provisioned: false}:  {11, 24},
	{ProberTask: false, Provisioned: false}: {4, 18},
}
